-- Every function in every state of the connection.

---@type table<string, fun()>
local tests = {}

--- Calls every function, and compares all that each returns.
---@param player Player
---@param changes table<string, any[]> Where the results differ from those with no agreement.
local function check(player, changes)
  local calls = {
    -- name, arguments, results
    { "RegisterAddonMessagePrefix", { "New" }, { true, 0 } },
    { "IsAddonMessagePrefixRegistered", { "New" }, { true } },
    { "GetRegisteredAddonMessagePrefixes", {}, { { "New" } } },
    { "SendAddonMessage", { "New", "a", "SAY" }, { 9 } },
    { "SendAddonMessageLogged", { "New", "b", "SAY" }, { 9 } },
    { "IsAvailable", {}, { false } },
    { "GetCapabilities", {}, { {} } },
    { "HasCapability", { "addon-msg" }, {} },
    { "GetLimits", {}, {} },
    { "GetLanguage", {}, {} },
    { "GetLanguages", {}, { {} } },
    { "GetServerSoftware", {}, {} },
    { "RequestTexts", { "quest_name", { 1 } }, {} },
    { "GetPendingMessages", {}, { 0 } },
    { "GetSentMessages", {}, { 0 } },
    { "GetLastRequestId", {}, {} },
  }
  local uncalled = {}
  for _, api in ipairs({ player.chat, player.core }) do
    for name, call in pairs(api) do
      uncalled[name] = call
    end
  end
  for _, call in ipairs(calls) do
    local name = call[1]
    ---@type table
    local expected = changes[name] or call[3]
    expected.n = math.max(#expected, 1)
    Same({ name, table.pack(uncalled[name](table.unpack(call[2]))) }, { name, expected })
    uncalled[name] = nil
  end
  Same(uncalled, {})
end

--- What changes with an agreement that grants everything, and `more`.
---@param more table<string, any[]>
---@return table<string, any[]>
local function agreed(more)
  return setmetatable(more, {
    __index = {
      IsAvailable = { true },
      GetCapabilities = { { ["addon-msg"] = 1, ["client-tables"] = 1, language = 1 } },
      HasCapability = { 1 },
      GetLimits = { { maxPayload = 255, burst = 20, perSecond = 10 } },
      GetLanguage = { "fr" },
      GetLanguages = { { "en", "fr", "de" } },
      GetServerSoftware = { "Core 1.0", 1, 2 },
      RequestTexts = { 1 },
    },
  })
end

---@param options Options?
---@param login boolean?
---@return Player
local function connected(options, login)
  local player = World.new(options):offline()
  player:connect(login)
  return player
end

--- A player whose HELLO never arrives.
---@return Player
local function unanswered()
  local player = World.new():offline()
  player:host("connect", false)
  player:host("stallAfterHandshake")
  return player
end

tests["offline, only prefixes work"] = function()
  check(World.new():offline(), {})
end

tests["waiting is like offline"] = function()
  local player = unanswered()
  Same(player:host("mode"), "Waiting")
  check(player, {})
end

tests["classic is like offline, even after a late answer"] = function()
  local player = unanswered()
  player.world:wait(3100)
  player:host("stall", false)
  player.world:wait()
  Same(player:host("mode"), "Classic")
  check(player, {})
  Same(player:take(), {})
end

tests["disconnected is like offline"] = function()
  local player = connected()
  player:drop()
  check(player, {})
end

tests["negotiated, everything works"] = function()
  check(connected(), agreed({
    SendAddonMessage = { 0 },
    SendAddonMessageLogged = { 0 },
    RequestTexts = { 3 },
    GetPendingMessages = { 2 },
    GetLastRequestId = { 2 },
  }))
end

tests["a login connection has an agreement but no messages"] = function()
  check(connected({}, true), agreed({}))
end

tests["a limit of zero refuses at once"] = function()
  local limits = { maxPayload = 255, burst = 0, perSecond = 0 }
  check(connected(limits), agreed({ GetLimits = { limits } }))
end

tests["an agreement that grants nothing is still available"] = function()
  check(connected({ capabilities = "" }), agreed({
    GetCapabilities = { {} },
    HasCapability = {},
    GetLanguage = {},
    GetLanguages = { {} },
    RequestTexts = {},
  }))
end

tests["with no refill, only what the burst will let out is accepted"] = function()
  local world, alice, bob = AliceAndBob({ burst = 3, perSecond = 0 })
  local sent = alice:count(1, 3)
  Same(alice.chat.SendAddonMessage("Demo", "", "SAY"), Enum.SendAddonMessageResult.GeneralError)
  world:wait()
  Same(bob:texts(), sent)
  Same({ alice.core.GetPendingMessages(), alice.core.GetSentMessages() }, { 0, 3 })
end

return tests
