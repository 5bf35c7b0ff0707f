-- Narrows the standard library: no files or binary chunks, no way round the guard, and the same
-- random numbers on every run. AddOns may change any global, so all that is used here is held
-- in locals.
---@diagnostic disable: duplicate-set-field

---@class Host
---@field player string
---@field now number
---@field framerate integer
---@field print fun(text: string)
---@field report fun(message: string) Prints an error.
---@field place fun(): string The running AddOn's file and line.
---@field stop fun(cause: string) Has the guard end the running call.
---@field isStopping fun(): boolean
---@field call fun(entry: function, callback: function, ...: any): boolean

---@type Host
local host = ...

local error, load, pcall, xpcall = error, load, pcall, xpcall
local rawget, rawset, setmetatable, tostring, type = rawget, rawset, setmetatable, tostring, type
local close, resume, wrap = coroutine.close, coroutine.resume, coroutine.wrap
local gsub = string.gsub

---@class Sandbox
local sandbox = {}

--- Passes its arguments on, unless the call is being stopped: then it waits for the guard's hook.
---@param ... any
---@return any ...
local function checked(...)
  while host.isStopping() do
  end
  return ...
end
sandbox.checked = checked

---@param problem any
function sandbox.report(problem)
  if not host.isStopping() then
    -- The bench's own lines mean nothing to an author.
    host.report((gsub(tostring(problem), "%(bench%):%d+: ", "")))
  end
end
local report = sandbox.report

---@param callback function
---@param ... any
---@return string? unreported Lua calls no message handler when memory runs out.
local function entry(callback, ...)
  local succeeded, problem = xpcall(callback, report, ...)
  return not succeeded and problem or nil
end

--- The only way by which an AddOn's code is entered.
---@param callback function
---@param ... any
---@return boolean wellBehaved False if it had to be stopped.
function sandbox.protect(callback, ...)
  return host.call(entry, callback, ...)
end

_G.dofile, _G.loadfile, _G.warn, string.dump = nil, nil, nil, nil

-- Whatever catches an error or a yield must not let a stopped call go on.

---@type fun(chunk: string|function, name: string?, mode: string?, ...: table): function?, string?
function _G.load(chunk, name, _, ...) return checked(load(chunk, name, "t", ...)) end

---@type fun(...: any): ...
function _G.pcall(...) return checked(pcall(...)) end

---@type fun(...: any): ...
function coroutine.resume(...) return checked(resume(...)) end

---@type fun(...: any): ...
function coroutine.close(...) return checked(close(...)) end

---@type fun(body: function): function
function coroutine.wrap(body)
  local continue = wrap(body)
  return function(...) return checked(continue(...)) end
end

---@type fun(callback: function, handler: function, ...: any): ...
function _G.xpcall(callback, handler, ...)
  local guarded = type(handler) == "function" and function(problem)
    return host.isStopping() and problem or handler(problem)
  end
  return checked(xpcall(callback, guarded or handler, ...))
end

-- Lua runs `__gc` with hooks off. So an object with one is given a watcher instead, which is
-- collected with it and leaves the finaliser for the end of the frame.

---@alias Watcher { object: table, metatable: table }
---@type table<table, Watcher>, Watcher[]
local watchers, collected = setmetatable({}, { __mode = "k" }), {}
local WATCHER = { __gc = function(watcher) collected[#collected + 1] = watcher end }

---@type fun(object: table, metatable: table?): table
function _G.setmetatable(object, metatable)
  if type(metatable) ~= "table" or rawget(metatable, "__gc") == nil then
    return setmetatable(object, metatable)
  end
  local finaliser = rawget(metatable, "__gc")
  rawset(metatable, "__gc", nil)
  local succeeded, problem = pcall(setmetatable, object, metatable)
  rawset(metatable, "__gc", finaliser)
  if not succeeded then
    error(problem, 2)
  end
  watchers[object] = watchers[object] or setmetatable({ object = object }, WATCHER)
  watchers[object].metatable = metatable
  return object
end

function sandbox.finalise()
  local due = collected
  collected = {}
  for index = 1, #due do
    local finaliser = rawget(due[index].metatable, "__gc")
    if type(finaliser) == "function" then
      sandbox.protect(finaliser, due[index].object)
    end
  end
end

local seed = math.floor(host.now * 1000)
for _, code in utf8.codes(host.player) do
  seed = seed * 31 + code
end
math.randomseed(seed)

return sandbox
