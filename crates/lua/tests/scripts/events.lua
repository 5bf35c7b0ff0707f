-- Every event, with all of its arguments.

---@type table<string, fun()>
local tests = {}

tests["a message has World of Warcraft's arguments, and then the CID"] = function()
  local world, alice, bob = AliceAndBob()
  bob.chat.SendAddonMessage("Demo", "psst", "WHISPER", "alice")
  bob.chat.SendAddonMessage("Demo", "hey", "SAY", "ignored")
  bob.chat.SendAddonMessage("Demo", "all")
  world:wait()
  Same(alice:take(), {
    { MESSAGE, "Demo", "psst", "WHISPER", "Bob", "Alice", 0, 0, "", 0, 2 },
    { MESSAGE, "Demo", "hey", "SAY", "Bob", "", 0, 0, "", 0, 2 },
    { MESSAGE, "Demo", "all", "PARTY", "Bob", "", 0, 0, "", 0, 2 },
  })
  Same(bob:texts(), { "hey", "all" })
end

tests["only registered prefixes are delivered, the server's own included"] = function()
  local world, alice, bob = AliceAndBob()
  bob.chat.SendAddonMessage("demo", "", "SAY")
  alice:host("announce", "missed")
  world:wait()
  alice.chat.RegisterAddonMessagePrefix("AC.News")
  alice:host("announce", "news")
  world:wait()
  Same(alice:take(), { { MESSAGE, "AC.News", "news", "SERVER", "", "", 0, 0, "", 0, 0 } })
end

tests["READY fires once, on the world connection, with the getters right"] = function()
  local alice, seen = World.new():offline(), nil
  alice.on[READY] = function() seen = { alice.core.IsAvailable(), alice.core.GetLanguage() } end
  alice:connect(true)
  Same(alice:take(), {})
  alice:connect()
  alice:enter("Alice")
  Same(alice:take(), { { READY, "Core 1.0", 1, 2 } })
  Same(seen, { true, "fr" })
end

tests["a refusal names the prefix and the id of its message"] = function()
  local world, alice = AliceAndBob()
  local cases = {
    { "WHISPER", "TARGET_OFFLINE", 4 },
    { "OFFICER", "NOT_IN_GROUP", 6 },
    { "RAID", "NOT_AVAILABLE", 5 },
    { "CHANNEL", "NOT_AVAILABLE", 5 },
    { "SERVER", "NOT_AVAILABLE", 5 },
  }
  for id, case in ipairs(cases) do
    local chatType, name, code = table.unpack(case)
    Same(alice.chat.SendAddonMessage(chatType, "", chatType, "Nobody"), 0)
    world:wait()
    Same(alice:take(), { { FAILED, chatType, code, name, id } })
    Same({ alice.core.GetLastRequestId(), Enum.ArchCoreResult[name] }, { id, code })
  end
end

tests["a text request fails under its kind, when refused or unanswered"] = function()
  local world, alice = AliceAndBob()
  alice:host("stall", true)
  Same(alice.core.RequestTexts("item_name", { 1 }), 1)
  world:wait(10100)
  Same(alice:take(), { { FAILED, "<texts:item_name>", 5, "NOT_AVAILABLE", 1 } })

  local guest = world:offline()
  guest:connect(true)
  Same(guest.core.RequestTexts("npc_name", { 1 }), 1)
  world:wait()
  Same(guest:take(), { { FAILED, "<texts:npc_name>", 5, "NOT_AVAILABLE", 1 } })
end

tests["texts come as a table by id, in the language of the moment"] = function()
  local world, alice = AliceAndBob()
  local id = alice.core.RequestTexts("quest_name", { 1, 4294967295 })
  world:wait()
  Same(alice:take(), { { TEXTS, id, "fr", "quest_name", { "La rame égarée", [4294967295] = "" } } })

  alice:host("wish", "de")
  world:wait()
  Same(alice.core.GetLanguage(), "de")
  id = alice.core.RequestTexts("quest_name", { 1 })
  world:wait()
  Same(alice:take(), {
    { "ARCHCORE_LANGUAGE_CHANGED", "de", "en;fr;de" },
    { TEXTS, id, "de", "quest_name", { "The Lost Oar" } },
  })
end

tests["a kind of text that the client's host has listed is like any other"] = function()
  local world, alice = AliceAndBob()
  Same(alice.core.RequestTexts("server_only", { 1 }), nil)
  local id = alice.core.RequestTexts("feat_name", { 1 })
  world:wait()
  Same(alice:take(), { { TEXTS, id, "fr", "feat_name", { "First Crossing" } } })
end

tests["an unanswered language change fires nothing"] = function()
  local world, alice = AliceAndBob()
  alice:host("stall", true)
  alice:host("wish", "de")
  world:wait(10100)
  Same(alice:take(), {})
end

tests["a handler that replies and then fails disturbs nothing"] = function()
  local world, alice, bob = AliceAndBob()
  bob.on[MESSAGE] = function(prefix, text, _, sender)
    bob.chat.SendAddonMessage(prefix, text, "WHISPER", sender)
    error(text, 0)
  end
  local sent = alice:count(1, 5)
  world:wait()
  Same(bob.errors, sent)
  Same(alice:texts(), sent)
end

return tests
