-- What World of Warcraft's communication libraries rely on.

---@type table<string, fun()>
local tests = {}

tests["the tables are plain, so a function can be hooked"] = function()
  local world, alice, bob = AliceAndBob()
  Same({ getmetatable(alice.chat), getmetatable(alice.core), getmetatable(Enum) }, {})
  local original, bytes = alice.chat.SendAddonMessage, 0
  alice.chat.SendAddonMessage = function(prefix, text, ...)
    bytes = bytes + #tostring(text)
    return original(prefix, text, ...)
  end
  local sent = alice:count(9, 10)
  alice.chat.SendAddonMessageLogged("Demo", "counted by a hook of its own", "RAID")
  world:wait()
  Same({ bytes, bob:texts() }, { 3, sent })
end

tests["the result is the last value, also through xpcall"] = function()
  local _, alice = AliceAndBob()
  local send = alice.chat.SendAddonMessage
  Same(table.pack(xpcall(send, error, "Demo", "", "SAY", nil, "extra")), { true, 0, n = 2 })
  Same(table.pack(xpcall(send, error, "Demo", {}, "SAY")), { true, 2, n = 2 })
end

tests["the two globals are the functions of C_ChatInfo"] = function()
  local chat = World.new():offline().chat
  Same(SendAddonMessage, chat.SendAddonMessage)
  Same(RegisterAddonMessagePrefix, chat.RegisterAddonMessagePrefix)
end

tests["255-byte binary parts, retried on AddonMessageThrottle, arrive once and in order"] = function()
  local world, alice, bob = AliceAndBob()
  local results, parts, retries = Enum.SendAddonMessageResult, {}, 0
  for index = 1, 300 do
    local bytes = {}
    for offset = 1, 253 do
      bytes[offset] = (index + offset) % 256
    end
    parts[index] = string.pack("I2", index) .. string.char(table.unpack(bytes))
    local result = alice.chat.SendAddonMessage("Demo", parts[index], "WHISPER", "Bob")
    while result == results.AddonMessageThrottle do
      retries = retries + 1
      world:wait(350)
      result = alice.chat.SendAddonMessage("Demo", parts[index], "WHISPER", "Bob")
    end
    Same(result, results.Success)
  end
  world:wait(27000)
  assert(retries > 0)
  Same(bob:texts(), parts)
  Same(alice:take(), {})
end

tests["order holds within a prefix, across channels and among other prefixes"] = function()
  local world, alice, bob = AliceAndBob()
  local sent, received = { A = {}, B = {}, C = {} }, { A = {}, B = {}, C = {} }
  bob.on[MESSAGE] = function(prefix, text) table.insert(received[prefix], text) end
  for number = 1, 90 do
    local prefix = ({ "A", "A", "B", "A", "C" })[number % 5 + 1]
    bob.chat.RegisterAddonMessagePrefix(prefix)
    table.insert(sent[prefix], tostring(number))
    alice.chat.SendAddonMessage(prefix, number, ({ "SAY", "PARTY", "WHISPER" })[number % 3 + 1], "Bob")
  end
  world:wait(9000)
  Same(received, sent)
end

return tests
