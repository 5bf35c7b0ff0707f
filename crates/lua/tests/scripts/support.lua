-- Players for the tests. They share one Lua state, so each takes its copy of the API out of the
-- globals as soon as it is installed.

---@class Network
---@field add fun(self: Network): integer Makes a client, and installs its API.
---@field reload fun(self: Network, client: integer) Installs its API anew.
---@field connect fun(self: Network, client: integer, login: boolean)
---@field enter fun(self: Network, client: integer, name: string) It joins the party, and no guild.
---@field drop fun(self: Network, client: integer)
---@field stall fun(self: Network, client: integer, stalled: boolean) Holds back what it writes.
---@field stallAfterHandshake fun(self: Network, client: integer)
---@field mode fun(self: Network, client: integer): string
---@field wish fun(self: Network, client: integer, language: string)
---@field announce fun(self: Network, client: integer, text: string) The server sends `AC.News`.
---@field step fun(self: Network, millis: integer)
---@field poll fun(self: Network, client: integer): string?, ...

---@alias Options { capabilities: string?, burst: integer?, perSecond: integer? }

---@type fun(options: Options): Network
local Network = ...

---@class World
---@field network Network
---@field players Player[]
World = {}
World.__index = World

---@class Player
---@field world World
---@field id integer
---@field chat table Its `C_ChatInfo`.
---@field core table Its `C_ArchCore`.
---@field events any[][] Each with its name first.
---@field on table<string, function> Handlers by event.
---@field errors any[] What they raised.
local Player = {}
Player.__index = Player

MESSAGE, READY = "CHAT_MSG_ADDON", "ARCHCORE_EXTENSIONS_READY"
FAILED, TEXTS = "ARCHCORE_ADDON_MESSAGE_FAILED", "ARCHCORE_TEXTS"

---@param value any
---@return string
local function show(value)
  if type(value) ~= "table" then
    return type(value) == "string" and ("%q"):format(value) or tostring(value)
  end
  local fields = {}
  for key, field in pairs(value) do
    fields[#fields + 1] = show(key) .. "=" .. show(field)
  end
  table.sort(fields)
  return "{" .. table.concat(fields, ", ") .. "}"
end

--- Compares deeply, and tells 1 from 1.0.
---@param actual any
---@param expected any
function Same(actual, expected)
  if show(actual) ~= show(expected) then
    error(("expected %s, got %s"):format(show(expected), show(actual)), 2)
  end
end

---@param options Options?
---@return World
function World.new(options)
  return setmetatable({ network = Network(options or {}), players = {} }, World)
end

--- Runs frames of 10 ms, or ten of no length.
---@param millis integer?
function World:wait(millis)
  for _ = 1, millis and millis // 10 or 10 do
    self.network:step(millis and 10 or 0)
    for _, player in ipairs(self.players) do
      player:dispatch()
    end
  end
end

---@return Player
function World:offline()
  local player = { world = self, id = self.network:add(), events = {}, on = {}, errors = {} }
  self.players[#self.players + 1] = setmetatable(player, Player)
  player:takeApi()
  return player
end

--- A player in the world who listens to `Demo`, with no events so far.
---@param name string
---@return Player
function World:player(name)
  local player = self:offline()
  player.chat.RegisterAddonMessagePrefix("Demo")
  player:connect()
  player:enter(name)
  player:take()
  return player
end

function Player:takeApi()
  self.chat, self.core = C_ChatInfo, C_ArchCore
  _G.C_ChatInfo, _G.C_ArchCore = nil, nil
end

function Player:dispatch()
  while true do
    local event = { self:host("poll") }
    if not event[1] then
      return
    end
    self.events[#self.events + 1] = event
    if self.on[event[1]] then
      self.errors[#self.errors + 1] = select(2, pcall(self.on[event[1]], table.unpack(event, 2)))
    end
  end
end

--- Calls a method of the network for this player.
---@param method string
---@param ... any
---@return any ...
function Player:host(method, ...)
  return self.world.network[method](self.world.network, self.id, ...)
end

---@param login boolean?
function Player:connect(login)
  self:host("connect", login or false)
  self.world:wait()
end

---@param name string
function Player:enter(name)
  self:host("enter", name)
  self.world:wait()
end

function Player:drop()
  self:host("drop")
  self.world:wait()
end

function Player:reload()
  self:host("reload")
  self:takeApi()
  self.on = {}
end

--- The events since the last call.
---@return any[][]
function Player:take()
  local events = self.events
  self.events = {}
  return events
end

--- The same, when all must be messages: their texts.
---@return string[]
function Player:texts()
  local texts = {}
  for index, event in ipairs(self:take()) do
    Same(event[1], MESSAGE)
    texts[index] = event[3]
  end
  return texts
end

--- Whispers the numbers from `first` to `last` to Bob, and gives them as text.
---@param first integer
---@param last integer
---@return string[]
function Player:count(first, last)
  local texts = {}
  for number = first, last do
    texts[#texts + 1] = tostring(number)
    Same(self.chat.SendAddonMessage("Demo", number, "WHISPER", "Bob"), 0)
  end
  return texts
end

---@param options Options?
---@return World world, Player alice, Player bob
function AliceAndBob(options)
  local world = World.new(options)
  return world, world:player("Alice"), world:player("Bob")
end
