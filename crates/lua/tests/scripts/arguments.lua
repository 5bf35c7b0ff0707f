-- Arguments of every type and size.

---@type table<string, fun()>
local tests = {}

--- A table that fails the test if the binding runs any of its metamethods.
---@return table
local function trap()
  local metatable = {}
  for _, name in ipairs({ "__index", "__len", "__tostring", "__pairs", "__concat", "__eq" }) do
    metatable[name] = function() error(name .. " was called") end
  end
  return setmetatable({}, metatable)
end

tests["no combination of values raises or gives an undocumented result"] = function()
  local _, alice = AliceAndBob()
  local values = table.pack(nil, false, 7, 0 / 0, "", "Demo", "WHISPER", "\0\xFF", ("x"):rep(1e5),
    trap(), print, coroutine.create(print), alice.world.network)
  local seen = {}
  for a = 1, values.n do
    for b = 1, values.n do
      for c = 1, values.n do
        for d = 1, values.n do
          seen[alice.chat.SendAddonMessage(values[a], values[b], values[c], values[d])] = true
        end
      end
      Same(alice.core.RequestTexts(values[a], values[b]), nil)
    end
    Same(alice.core.HasCapability(values[a]), nil)
    Same(alice.core.IsAvailable(values[a]), true)
    local accepted = alice.chat.RegisterAddonMessagePrefix(values[a])
    Same(alice.chat.IsAddonMessagePrefixRegistered(values[a]), accepted)
  end
  Same(seen, { [0] = true, true, true, true, true, [6] = true, [12] = true })
end

tests["each bad argument has its own result"] = function()
  local _, alice = AliceAndBob()
  local send, result = alice.chat.SendAddonMessage, Enum.SendAddonMessageResult
  Same(send(), result.InvalidPrefix)
  Same(send("AC.Demo", "", "SAY"), result.InvalidPrefix)
  Same(send("Demo", false, "SAY"), result.InvalidMessage)
  Same(send("Demo", "", "YELL"), result.InvalidChatType)
  Same(send("Demo", "", "WHISPER", " "), result.TargetRequired)
  Same(send("Demo", "", "CHANNEL"), result.InvalidChannel)
  Same(send("Demo", "", "WHISPER", ("x"):rep(49)), result.TargetOffline)
  Same(alice.core.GetPendingMessages(), 0)
end

tests["binary texts, numbers and nil arrive unchanged"] = function()
  local world, alice, bob = AliceAndBob()
  local texts = table.pack("\x00\x09\x7C\x80\xFF", "\xC3", "", nil, 42, 1.5, 2.0)
  for index = 1, texts.n do
    Same(alice.chat.SendAddonMessage("Demo", texts[index]), 0)
  end
  world:wait()
  Same(bob:texts(), { "\x00\x09\x7C\x80\xFF", "\xC3", "", "", "42", "1.5", "2" })
end

tests["the limit counts bytes, not characters"] = function()
  local _, alice = AliceAndBob()
  local result = Enum.SendAddonMessageResult
  Same(alice.chat.SendAddonMessage("Demo", ("é"):rep(128), "SAY"), result.InvalidMessage)
  Same(alice.chat.SendAddonMessage("Demo", ("é"):rep(127) .. "e", "SAY"), result.Success)
end

tests["names are UTF-8 both ways, and never turn into question marks"] = function()
  local world = World.new()
  local zoe, marks = world:player("Zoé"), world:player("??")
  Same(zoe.chat.SendAddonMessage("Demo", "hi", "whisper", " ZOÉ "), 0)
  local result = zoe.chat.SendAddonMessage("Demo", "hi", "WHISPER", "日本")
  Same(result, Enum.SendAddonMessageResult.TargetOffline)
  world:wait()
  Same({ table.unpack(zoe:take()[1], 5, 6) }, { "Zoé", "Zoé" })
  Same(marks:take(), {})
end

tests["registering gives a boolean and then the code"] = function()
  local chat = World.new():offline().chat
  Same({ chat.RegisterAddonMessagePrefix("AC.News") }, { true, 0 })
  Same({ chat.RegisterAddonMessagePrefix("AC.News") }, { true, 1 })
  Same({ chat.RegisterAddonMessagePrefix("two words") }, { false, 2 })
  local sorted = { [128] = "AC.News" }
  for number = 127, 1, -1 do
    sorted[number] = ("%03d"):format(number)
    Same({ chat.RegisterAddonMessagePrefix(sorted[number]) }, { true, 0 })
  end
  Same({ chat.RegisterAddonMessagePrefix("Last") }, { false, 3 })
  Same(chat.GetRegisteredAddonMessagePrefixes(), sorted)
end

tests["a text request takes a known kind and 1 to 64 ids of 32 bits"] = function()
  local _, alice = AliceAndBob()
  local request, most = alice.core.RequestTexts, { ("x"):rep(64):byte(1, -1) }
  Same(request("quest_title", { 1 }), nil)
  for _, ids in ipairs({ {}, 1, "1", trap(), { 0, table.unpack(most) } }) do
    Same(request("quest_name", ids), nil)
  end
  for _, id in ipairs({ -1, 1 << 32, 2.0 ^ 32, -1.0, 1.5, 0 / 0, math.huge, "1", true, {} }) do
    Same(request("quest_name", { 1, id }), nil)
  end
  Same(request("quest_name", most), 1)
  Same(request("quest_name", { 0, 2.0, (1 << 32) - 1 }), 2)
end

tests["changing a getter's table changes nothing else"] = function()
  local _, alice = AliceAndBob()
  alice.core.GetLimits().maxPayload = 1
  alice.core.GetCapabilities().language = nil
  Same({ alice.core.GetLimits().maxPayload, alice.core.GetCapabilities().language }, { 255, 1 })
end

tests["finalisers may call the API in the middle of any call"] = function()
  local world, alice = AliceAndBob()
  local finalised, metatable = 0, {}
  function metatable.__gc()
    alice.chat.RegisterAddonMessagePrefix("Late")
    alice.chat.SendAddonMessage("Demo", "", "SAY")
    finalised = finalised + 1
  end
  collectgarbage("generational", 1)
  for round = 1, 2000 do
    for _, api in ipairs({ alice.chat, alice.core }) do
      for _, call in pairs(api) do
        setmetatable({}, metatable)
        call(round + 0.5, round + 0.25)
      end
    end
    world:wait(10)
  end
  collectgarbage()
  Same(finalised, 2000 * 16)
end

tests["a whole number is sent with all its digits and no point, as a text or a prefix"] = function()
  local world, alice, bob = AliceAndBob()
  for _, number in ipairs({ 10 / 2, -0.0, -3.0, 1e15, 2 ^ 53, 2 ^ 64, math.mininteger, 1 / 0 }) do
    alice.chat.SendAddonMessage("Demo", number, "WHISPER", "Bob")
  end
  world:wait()
  Same(bob:texts(), { "5", "0", "-3", "1000000000000000", "9007199254740992",
    "18446744073709551616", "-9223372036854775808", "inf" })
  bob.chat.RegisterAddonMessagePrefix(10 / 2)
  Same(bob.chat.GetRegisteredAddonMessagePrefixes(), { "5", "Demo" })
end

return tests
