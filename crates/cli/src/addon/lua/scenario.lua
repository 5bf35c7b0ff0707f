-- What a scenario can call. `crates/lua/annotations/scenario.lua` describes it.

--- Each of these gives `true` and its results, or `false` and why it failed.
---@class ScenarioHost: Host
---@field join fun(name: string, lang: string?, addons: string[]?, classic: boolean): boolean, any
---@field wait fun(seconds: number): boolean, any
---@field act fun(player: string, action: string, ...: any): boolean, ...
---@field now fun(): number
---@field expect fun() Notes that the scenario checks something.

---@type ScenarioHost, Bench
local host, bench = ...

local check, error, ipairs, next, type = bench.check, error, ipairs, next, type
local huge, tointeger = math.huge, math.tointeger

--- So short that it lets exactly one frame pass.
local INSTANT = 1e-6

---@param succeeded boolean
---@param ... any
---@return any ...
local function raising(succeeded, ...)
  if not succeeded then
    error(..., 0)
  end
  return ...
end

---@type table<string, fun(value: any): any>
local is = {
  text = function(value) return type(value) == "string" end,
  flag = function(value) return type(value) == "boolean" end,
  coordinate = function(value) return type(value) == "number" and -huge < value and value < huge end,
  seconds = function(value) return type(value) == "number" and 0 <= value and value < 1e9 end,
  number = function(value) return type(value) == "number" and tointeger(value) and value >= 0 end,
}

---@type table<table, string>
local names = {}
local Player = {}

for action, parameters in next, {
  type = { "text" }, eval = { "text" }, reload = {}, quit = {}, drop = {},
  move = { "coordinate", "coordinate" }, party = { "number" }, guild = { "number" }, ban = { "flag" },
  lag = { "seconds" }, stall = { "seconds" },
} do
  local usage = "player:" .. action .. "(" .. table.concat(parameters, ", ") .. ")"
  Player[action] = function(self, ...)
    local arguments = { ... }
    check(names[self], usage .. ", with a colon")
    for index, kind in ipairs(parameters) do
      check(is[kind](arguments[index]), usage)
    end
    return raising(host.act(names[self], action, ...))
  end
end

local OPTIONS = { lang = "string", addons = "table", classic = "boolean" }

---@type fun(name: string, options: JoinOptions?): ScenarioPlayer
function _G.join(name, options)
  local usage = "join(name, { lang = code, addons = { path, ... }, classic = flag })"
  options = options or {}
  check(is.text(name) and type(options) == "table", usage)
  for key, value in next, options do
    check(OPTIONS[key] == type(value), usage)
  end
  for _, path in next, options.addons or {} do
    check(is.text(path), usage)
  end
  raising(host.join(name, options.lang, options.addons, options.classic == true))
  local player = setmetatable({}, { __index = Player })
  names[player] = name
  return player
end

---@type fun(seconds: number)
function _G.wait(seconds)
  check(is.seconds(seconds), "wait(seconds)")
  raising(host.wait(seconds))
end

---@type fun(condition: (fun(): any), seconds: number)
function _G.expect(condition, seconds)
  check(type(condition) == "function" and is.seconds(seconds), "expect(function, seconds)")
  host.expect()
  local deadline = host.now() + seconds - INSTANT
  while not condition() do
    if host.now() >= deadline then
      error("the condition is still false after " .. seconds .. " s", 0)
    end
    raising(host.wait(INSTANT))
  end
end

_G.GetTime = host.now
