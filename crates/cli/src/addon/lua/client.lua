-- The player and their client: what AddOns may ask of it, and what the Rust side has it do.
-- `crates/lua/annotations/bench.lua` describes the globals of all these files.

---@class ClientHost: GameHost
---@field locale string
---@field framerate integer
---@field isIn fun(group: "party"|"guild"): boolean
---@field place fun(): string The running AddOn's file and line.

---@type ClientHost, Bench
local host, bench = ...

---@type table<string, any>
local _G = _G
local error, load, next, rawget, tostring, type = error, load, next, rawget, tostring, type
local lower, match, pcall = string.lower, string.match, pcall

local isLoggedIn = false
---@type string?
local reloadAskedAt

function _G.GetTime() return bench.now end
function _G.GetFramerate() return host.framerate end
function _G.GetLocale() return host.locale end
function _G.GetRealmName() return "Bench" end
function _G.GetCurrentRegion() return 3 end
function _G.IsLoggedIn() return isLoggedIn end
function _G.InCombatLockdown() return false end
function _G.IsInGroup() return host.isIn("party") end
function _G.IsInGuild() return host.isIn("guild") end
function _G.IsInRaid() return false end
function _G.ReloadUI() reloadAskedAt = host.place() end

---@type fun(name: string): string
function _G.Ambiguate(name) return name end

for name, answer in next, {
  UnitName = { host.label },
  UnitClass = { "Knight", "KNIGHT" },
  UnitRace = { "Human", "Human" },
  UnitFactionGroup = { "Neutral", "Neutral" },
} do
  local unpack = table.unpack
  _G[name] = function(unit)
    if type(unit) == "string" and lower(unit) == "player" then
      return unpack(answer)
    end
    return nil
  end
end

--- Throttling libraries hook these as they load.
local function noChat() error("the bench carries AddOn messages only", 0) end
_G.SendChatMessage, _G.BNSendGameData = noChat, noChat
_G.SlashCmdList, _G.hash_SlashCmdList = {}, {}

---@type table<integer, string>
local refusals = {}
for name, code in next, Enum.SendAddonMessageResult do
  refusals[code] = code ~= 0 and name or nil
end
local send, requestTexts = SendAddonMessage, C_ArchCore.RequestTexts

---@type fun(prefix: any, ...: any): integer
function _G.SendAddonMessage(prefix, ...)
  local result = send(prefix, ...)
  if refusals[result] then
    local shown = type(prefix) == "string" and prefix or type(prefix)
    local text = "a message with the prefix " .. shown .. " was refused: " .. refusals[result]
    host.warn(text, text)
  end
  return result
end
_G.C_ChatInfo.SendAddonMessage = _G.SendAddonMessage
_G.C_ChatInfo.SendAddonMessageLogged = _G.SendAddonMessage

---@type fun(...: any): integer?
function _G.C_ArchCore.RequestTexts(...)
  local id = requestTexts(...)
  if not id then
    host.warn("RequestTexts", "a request for texts was refused")
  end
  return id
end

---@param isReload boolean
function bench.logIn(isReload)
  isLoggedIn = true
  bench.fire("PLAYER_LOGIN")
  bench.fire("PLAYER_ENTERING_WORLD", not isReload, isReload)
end

function bench.logOut()
  bench.fire("PLAYER_LEAVING_WORLD")
  bench.fire("PLAYER_LOGOUT")
  bench.saveVariables()
end

---@param elapsed number
---@return number wakeAt Until then, only an event gives this state anything to do.
---@return string? reloadAskedAt
function bench.update(elapsed)
  bench.runTimers()
  return bench.updateFrames(elapsed) and 0 or bench.nextTimer(), reloadAskedAt
end

---@param line string
---@return boolean isKnown
function bench.type(line)
  local command, rest = match(line, "^%s*(%S*)%s*(.*)")
  local commands = rawget(_G, "SlashCmdList")
  for key, handler in next, type(commands) == "table" and commands or {} do
    local number, alias = 0, nil
    repeat
      number = number + 1
      alias = rawget(_G, "SLASH_" .. tostring(key) .. number)
      if type(alias) == "string" and lower(alias) == lower(command) then
        bench.protect(type(handler) == "function" and handler or function() handler() end, rest)
        return true
      end
    until alias == nil
  end
  return false
end

---@param expression string
---@return boolean succeeded
---@return any ... Its values, or the error.
function bench.eval(expression)
  local chunk, problem = load("return " .. expression, "=eval")
  if not chunk then
    return false, problem
  end
  bench.enter(chunk)
  return pcall(chunk)
end
