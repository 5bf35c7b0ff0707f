-- The little of a game client that communication code needs. `crates/lua/annotations/bench.lua`
-- describes the globals. The guard does not watch the functions of `client`, so they touch nothing
-- that an AddOn can reach.

---@type Host, Sandbox
local host, sandbox = ...

local MAX_FRAMES, MAX_TIMERS = 10000, 10000

---@type table<string, any>
local _G = _G
local error, next, setmetatable = error, next, setmetatable
local tostring, type, xpcall, lower = tostring, type, xpcall, string.lower
local concat, pack, sort, unpack = table.concat, table.pack, table.sort, table.unpack
local checked, protect = sandbox.checked, sandbox.protect

---@alias FrameState { frame: Frame, events: table<string, true>, shown: boolean, OnEvent: function?, OnUpdate: function? }
---@alias Timer { due: number, order: integer, callback: function }

---@type FrameState[], table<Frame, FrameState>
local frames, states = {}, {}
---@type Timer[], integer
local timers, timersMade = {}, 0
local now, elapsed = host.now, 0.0
---@type string?
local reloadAskedAt

---@param holds any
---@param usage string
local function expect(holds, usage)
  if not holds then
    error("usage: " .. usage, 0)
  end
end

---@param count integer
---@param limit integer
---@param what string
local function ensureRoom(count, limit, what)
  if count >= limit then
    checked(host.stop("more than " .. limit .. " " .. what))
  end
end

---@param frame any
---@return FrameState
local function stateOf(frame)
  expect(states[frame], "frame:Method(), with a colon")
  return states[frame]
end

---@type Frame
local Frame = {
  RegisterEvent = function(self, event)
    expect(stateOf(self) and type(event) == "string", "frame:RegisterEvent(event)")
    stateOf(self).events[event] = true
  end,
  UnregisterEvent = function(self, event)
    expect(stateOf(self) and type(event) == "string", "frame:UnregisterEvent(event)")
    stateOf(self).events[event] = nil
  end,
  UnregisterAllEvents = function(self) stateOf(self).events = {} end,
  SetScript = function(self, name, script)
    local isKnown = stateOf(self) and (name == "OnEvent" or name == "OnUpdate")
    local isScript = script == nil or type(script) == "function"
    expect(isKnown and isScript, 'frame:SetScript("OnEvent" or "OnUpdate", function or nil)')
    stateOf(self)[name] = script
  end,
  Show = function(self) stateOf(self).shown = true end,
  Hide = function(self) stateOf(self).shown = false end,
  IsShown = function(self) return stateOf(self).shown end,
}
local FRAME = { __index = Frame }

---@type fun(kind: string?, name: string?): Frame
function _G.CreateFrame(_, name)
  ensureRoom(#frames, MAX_FRAMES, "frames")
  local frame = setmetatable({}, FRAME)
  states[frame] = { frame = frame, events = {}, shown = true }
  frames[#frames + 1] = states[frame]
  if type(name) == "string" then
    _G[name] = frame
  end
  return frame
end

_G.C_Timer = {
  ---@type fun(seconds: number, callback: function)
  After = function(seconds, callback)
    local isNumber = type(seconds) == "number" and seconds == seconds
    expect(isNumber and type(callback) == "function", "C_Timer.After(seconds, callback)")
    ensureRoom(#timers, MAX_TIMERS, "timers")
    timersMade = timersMade + 1
    timers[#timers + 1] = { due = now + seconds, order = timersMade, callback = callback }
  end,
}

---@type fun(...: any)
function _G.print(...)
  local texts = pack(...)
  for index = 1, texts.n do
    texts[index] = tostring(texts[index])
  end
  checked(host.print(concat(texts, " ")))
end

---@type fun(unit: string): string?
function _G.UnitName(unit)
  return type(unit) == "string" and lower(unit) == "player" and host.player or nil
end

---@type fun(): number
function _G.GetTime() return now end

---@type fun()
function _G.ReloadUI() reloadAskedAt = host.place() end

-- What World of Warcraft's communication libraries expect beside the above.

---@type fun(callback: function, ...: any): ...
local function securecallfunction(callback, ...)
  local results = pack(xpcall(callback, sandbox.report, ...))
  return unpack(results, 2, results[1] and results.n or 1)
end
_G.securecallfunction = securecallfunction

---@type fun(owner: any, name: any, hook: any)
function _G.hooksecurefunc(owner, name, hook)
  if type(owner) == "string" then
    owner, name, hook = _G, owner, name
  end
  ---@type any
  local original = type(owner) == "table" and owner[name]
  expect(type(original) == "function" and type(hook) == "function",
    "hooksecurefunc([table,] name of a function, hook)")
  owner[name] = function(...)
    local results = pack(original(...))
    securecallfunction(hook, ...)
    return unpack(results, 1, results.n)
  end
end

---@type fun(list: table): table
function _G.wipe(list)
  for key in next, list do
    list[key] = nil
  end
  return list
end

---@type fun(): function
function _G.geterrorhandler() return sandbox.report end

---@type fun(): number
function _G.GetFramerate() return host.framerate end

---@type fun(name: string): string
function _G.Ambiguate(name) return name end

--- Throttling libraries hook these as they load.
local function noChat() error("the bench carries AddOn messages only", 0) end
_G.SendChatMessage, _G.BNSendGameData = noChat, noChat
_G.table.wipe, _G.unpack, _G.loadstring, _G.strmatch = _G.wipe, unpack, load, string.match

--- A script that had to be stopped is removed, or it would be stopped again in every frame.
---@param state FrameState
---@param name "OnEvent"|"OnUpdate"
---@param ... any
local function runScript(state, name, ...)
  if state[name] and not protect(state[name], state.frame, ...) then
    state[name] = nil
  end
end

local function runTimers()
  ---@type Timer[], Timer[]
  local due, waiting = {}, {}
  for index = 1, #timers do
    -- The clock counts nanoseconds, so a sum of seconds may miss its frame by a rounding.
    local list = timers[index].due <= now + 1e-8 and due or waiting
    list[#list + 1] = timers[index]
  end
  timers = waiting
  sort(due, function(a, b) return a.due < b.due or (a.due == b.due and a.order < b.order) end)
  for index = 1, #due do
    protect(due[index].callback)
  end
end

local client, shared = {}, {}

--- As in World of Warcraft, a file's `...` is the AddOn's name and a table that its files share.
---@param file function
---@param addonName string
function client.run(file, addonName)
  protect(file, addonName, shared)
end

---@param time number
function client.setTime(time)
  now, elapsed = time, time - now
end

---@param event string
---@param ... any
function client.fire(event, ...)
  for index = 1, #frames do
    if frames[index].events[event] then
      runScript(frames[index], "OnEvent", event, ...)
    end
  end
end

---@return string? reloadAskedAt
function client.update()
  runTimers()
  for index = 1, #frames do
    if frames[index].shown then
      runScript(frames[index], "OnUpdate", elapsed)
    end
  end
  sandbox.finalise()
  return reloadAskedAt
end

return client
