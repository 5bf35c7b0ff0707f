-- Frames, for their events and scripts. As widgets they accept what is done to them and do nothing.

---@type Host, Bench
local host, bench = ...

---@type table<string, any>
local _G = _G
local find, gmatch, match, next = string.find, string.gmatch, string.match, next
local setmetatable, type = setmetatable, type
local check, protect = bench.check, bench.protect

---@param words string
---@return table<string, true>
local function setOf(words)
  local set = {}
  for word in gmatch(words, "%S+") do
    set[word] = true
  end
  return set
end

local FIRED = setOf([[ADDON_LOADED VARIABLES_LOADED ADDONS_LOADED PLAYER_LOGIN PLAYER_ENTERING_WORLD
  PLAYER_LEAVING_WORLD PLAYER_LOGOUT CHAT_MSG_ADDON ARCHCORE_EXTENSIONS_READY ARCHCORE_TEXTS
  ARCHCORE_ADDON_MESSAGE_FAILED ARCHCORE_LANGUAGE_CHANGED]])
--- A method that starts with one of these exists. Any other key stays free for an AddOn's fields.
local VERBS = setOf([[Add Can Clear Click Create Disable Enable Get Has Highlight Insert Is Lock
  Lower Play Raise Scroll Set Start Stop Unlock Update]])
local MEASURES = setOf("Alpha Bottom Height Left Level Right Scale Scroll Top Value Width")
local PARTS = setOf("String Texture")

---@class FrameState
---@field frame Frame
---@field name string?
---@field parent Frame?
---@field events table<string, true>
---@field scripts table<string, function>
---@field shown boolean
---@field isListed boolean?

---@type table<Frame, FrameState>
local states = setmetatable({}, { __mode = "k" })
--- The frames that have had an OnEvent or an OnUpdate script.
---@type FrameState[]
local listed = {}

---@param frame any
---@return FrameState
local function stateOf(frame)
  check(states[frame], "frame:Method(), with a colon")
  return states[frame]
end

---@param state FrameState
---@param name string
---@param ... any
local function runScript(state, name, ...)
  if state.scripts[name] then
    protect(state.scripts[name], state.frame, ...)
  end
end

local Frame = {}

---@type fun(self: Frame, event: string)
function Frame:RegisterEvent(event)
  check(stateOf(self) and type(event) == "string", "frame:RegisterEvent(event)")
  stateOf(self).events[event] = true
  if not FIRED[event] then
    host.warn(event, "the bench never fires the event " .. event)
  end
end
Frame.RegisterUnitEvent = Frame.RegisterEvent

---@type fun(self: Frame, event: string)
function Frame:UnregisterEvent(event)
  check(stateOf(self) and type(event) == "string", "frame:UnregisterEvent(event)")
  stateOf(self).events[event] = nil
end

---@type fun(self: Frame)
function Frame:RegisterAllEvents()
  for event in next, FIRED do
    stateOf(self).events[event] = true
  end
end

---@type fun(self: Frame, name: string, script: function?)
function Frame:SetScript(name, script)
  local state, isScript = stateOf(self), script == nil or type(script) == "function"
  check(type(name) == "string" and match(name, "^%u") and isScript,
    "frame:SetScript(name, function or nil)")
  state.scripts[name] = script
  if (name == "OnEvent" or name == "OnUpdate") and not state.isListed then
    listed[#listed + 1], state.isListed = state, true
  end
end

---@type fun(self: Frame, name: string, hook: function)
function Frame:HookScript(name, hook)
  local first = stateOf(self).scripts[name]
  Frame.SetScript(self, name, first and function(...) first(...) hook(...) end or hook)
end

---@type fun(self: Frame, shown: any)
function Frame:SetShown(shown)
  local state = stateOf(self)
  if state.shown == not shown then
    state.shown = not state.shown
    runScript(state, shown and "OnShow" or "OnHide")
  end
end

function Frame:UnregisterAllEvents() stateOf(self).events = {} end
function Frame:IsEventRegistered(event) return stateOf(self).events[event] == true end
function Frame:GetScript(name) return stateOf(self).scripts[name] end
function Frame:HasScript() return true end
function Frame:Show() Frame.SetShown(self, true) end
function Frame:Hide() Frame.SetShown(self, false) end
function Frame:IsShown() return stateOf(self).shown end
function Frame:GetName() return stateOf(self).name end
function Frame:GetParent() return stateOf(self).parent end
Frame.IsVisible = Frame.IsShown

local FRAME = { __index = Frame }

---@type fun(kind: string?, name: string?, parent: Frame?): Frame
local function createFrame(_, name, parent)
  local frame = setmetatable({}, FRAME)
  name = type(name) == "string" and name or nil
  states[frame] = { frame = frame, name = name, parent = parent, events = {}, scripts = {}, shown = true }
  if name then
    _G[name] = frame
  end
  return frame
end

local function nothing() end
local function zero() return 0 end
---@type fun(parent: Frame, name: string?): Frame
local function newPart(parent, name) return createFrame(nil, name, parent) end

setmetatable(Frame, {
  __index = function(_, key)
    local verb = type(key) == "string" and match(key, "^%u%l+")
    if not (VERBS[verb] or (verb and find(key, "^RegisterFor"))) then
      return nil
    end
    local noun = match(key, "%u%l+$")
    if verb == "Create" or (verb == "Get" and PARTS[noun]) then
      return newPart
    end
    return verb == "Get" and (MEASURES[noun] or find(key, "^GetNum")) and zero or nothing
  end,
})

_G.CreateFrame, _G.UISpecialFrames, _G.StaticPopupDialogs = createFrame, {}, {}
_G.NUM_CHAT_WINDOWS = 0
for name in gmatch("UIParent GameTooltip DEFAULT_CHAT_FRAME", "%S+") do
  createFrame("Frame", name)
end
---@type fun(self: Frame, text: any)
function _G.DEFAULT_CHAT_FRAME:AddMessage(text) bench.print(text) end

---@param event string
---@param ... any
function bench.fire(event, ...)
  for index = 1, #listed do
    if listed[index].events[event] then
      runScript(listed[index], "OnEvent", event, ...)
    end
  end
end

---@param elapsed number
---@return boolean wantsNextFrame
function bench.updateFrames(elapsed)
  local hasRun = false
  for index = 1, #listed do
    local state = listed[index]
    if state.shown and state.scripts.OnUpdate then
      hasRun = true
      protect(state.scripts.OnUpdate, state.frame, elapsed)
    end
  end
  return hasRun
end
