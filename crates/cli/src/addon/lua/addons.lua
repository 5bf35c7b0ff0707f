-- Loads AddOns in the order of their dependencies, and keeps their saved variables.

---@class AddOn
---@field name string
---@field isLoose boolean Lua files that were named one by one, with no `.toc`.
---@field problem string? Why its files could not be read.
---@field fields table<string, string> The `##` lines, by their keys in lower case.
---@field required string[]
---@field optional string[]
---@field variables string[]
---@field files integer How many Lua files it has.

---@class GameHost: Host
---@field addons AddOn[]
---@field compile fun(addon: integer, file: integer): function?, string?
---@field restore fun(key: string): any
---@field save fun(key: string, value: any): string? Gives why it cannot.
---@field fail fun(message: string) Prints an error that has no place in a script.

---@type GameHost, Bench
local host, bench = ...

---@type table<string, any>
local _G = _G
local ipairs, lower, rawget, rawset, tostring = ipairs, string.lower, rawget, rawset, tostring

---@class LoadingAddOn: AddOn
---@field index integer
---@field state nil|"waiting"|"running"|"loaded"|"failed" It is waiting while its dependencies load.

---@type LoadingAddOn[], table<string, LoadingAddOn>
local addons, byName = host.addons, {}
for index, addon in ipairs(addons) do
  addon.index = index
  if not addon.isLoose then
    byName[lower(addon.name)] = addon
  end
end

---@param name any
---@return LoadingAddOn?
local function find(name) return byName[lower(tostring(name))] end

--- Whether it cannot load before an AddOn that is itself waiting for its dependencies.
---@param addon LoadingAddOn?
---@param seen table<LoadingAddOn, true>
---@return boolean
local function mustWait(addon, seen)
  if not addon or seen[addon] or addon.state then
    return addon ~= nil and addon.state == "waiting"
  end
  seen[addon] = true
  for _, name in ipairs(addon.required) do
    if mustWait(find(name), seen) then
      return true
    end
  end
  return false
end

---@param addon LoadingAddOn
---@return boolean succeeded
local function runFiles(addon)
  for _, name in ipairs(addon.variables) do
    rawset(_G, name, host.restore(addon.name .. "/" .. name))
  end
  local shared = {}
  for index = 1, addon.files do
    local file, problem = host.compile(addon.index, index)
    if problem then
      host.fail(problem)
    end
    if not (file and bench.protect(file, addon.name, shared)) and not addon.isLoose then
      return false
    end
  end
  return true
end

---@type fun(addon: LoadingAddOn, chain: string): boolean
local loadAddOn

---@param addon LoadingAddOn
---@param chain string The AddOns that led here, ending with this one.
---@return string? problem
local function loadDependencies(addon, chain)
  for _, name in ipairs(addon.required) do
    local needed = find(name)
    if not needed then
      return "it needs " .. name .. ", which is missing; name that AddOn's folder too"
    elseif needed.state == "waiting" then
      return "its dependencies form a cycle: " .. chain .. " > " .. needed.name
    elseif not loadAddOn(needed, chain .. " > " .. needed.name) then
      return "it needs " .. needed.name .. ", which did not load"
    end
  end
  for _, name in ipairs(addon.optional) do
    local wished = find(name)
    if wished and not mustWait(wished, {}) then
      loadAddOn(wished, chain .. " > " .. wished.name)
    end
  end
end

function loadAddOn(addon, chain)
  if addon.state then
    return addon.state ~= "failed"
  end
  addon.state = "waiting"
  local problem = addon.problem or loadDependencies(addon, chain)
  if problem then
    host.fail(addon.name .. " is not loaded: " .. problem)
  end
  addon.state = "running"
  addon.state = not problem and runFiles(addon) and "loaded" or "failed"
  if addon.state == "loaded" then
    bench.fire("ADDON_LOADED", addon.name)
  end
  return addon.state == "loaded"
end

function bench.loadAddOns()
  for _, addon in ipairs(addons) do
    if addon.fields.loadondemand ~= "1" then
      loadAddOn(addon, addon.name)
    end
  end
end

--- An AddOn that did not load keeps what it had saved before.
function bench.saveVariables()
  for _, addon in ipairs(addons) do
    for _, name in ipairs(addon.state == "loaded" and addon.variables or {}) do
      local problem = host.save(addon.name .. "/" .. name, rawget(_G, name))
      if problem then
        host.fail(name .. " is not saved: " .. problem)
      end
    end
  end
end

_G.C_AddOns = {
  ---@type fun(name: string): boolean, string?
  LoadAddOn = function(name)
    local addon = find(name)
    if addon and loadAddOn(addon, addon.name) then
      return true
    end
    return false, addon and "FAILED" or "MISSING"
  end,
  ---@type fun(name: string): boolean
  IsAddOnLoaded = function(name) return (find(name) or {}).state == "loaded" end,
  ---@type fun(name: string, key: string): string?
  GetAddOnMetadata = function(name, key)
    local addon = find(name)
    return addon and addon.fields[lower(key)]
  end,
}
for name, call in next, _G.C_AddOns do
  _G[name] = call
end
