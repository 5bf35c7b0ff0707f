-- The queue through lag, reloads and reconnections.

---@type table<string, fun()>
local tests = {}

tests["250 messages arrive in order, whenever the link stalls for 500 ms"] = function()
  for _, start in ipairs({ 0, 10, 90, 400, 1000, 7770, 23000 }) do
    local world, alice, bob = AliceAndBob()
    local sent = alice:count(1, 250)
    world:wait(start)
    alice:host("stall", true)
    world:wait(500)
    alice:host("stall", false)
    world:wait(25000 - start)
    Same(bob:texts(), sent)
    Same(alice:take(), {})
    Same({ alice.core.GetPendingMessages(), alice.core.GetSentMessages() }, { 0, 250 })
  end
end

tests["AddOns that load on entering the world hear READY, though the host polled before"] = function()
  local world = World.new()
  local bob, alice = world:player("Bob"), world:offline()
  alice:connect()
  world:wait(1000)
  Same(alice:take(), {})
  alice:host("enter", "Alice")
  alice.on[READY] = function() alice:count(1, 1) end
  world:wait()
  Same(bob:texts(), { "1" })
end

tests["a message sent before entry waits for it"] = function()
  local world = World.new()
  local bob, alice = world:player("Bob"), world:offline()
  alice:connect()
  alice:count(1, 1)
  world:wait(1000)
  Same({ bob:take(), alice.core.GetPendingMessages() }, { {}, 1 })
  alice:enter("Alice")
  Same(bob:texts(), { "1" })
end

tests["an urgent message does not wait behind another prefix's 200"] = function()
  local world, alice, bob = AliceAndBob()
  alice:count(1, 200)
  world:wait(1000)
  bob.chat.RegisterAddonMessagePrefix("Urgent")
  bob:take()
  alice.chat.SendAddonMessage("Urgent", "now", "WHISPER", "Bob")
  world:wait(500)
  local texts = bob:texts()
  assert(texts[1] == "now" or texts[2] == "now")
end

tests["a reload forgets the prefixes and fires READY again"] = function()
  local world, alice, bob = AliceAndBob()
  bob:reload()
  Same(bob.chat.GetRegisteredAddonMessagePrefixes(), {})
  alice:count(1, 1)
  world:wait()
  Same(bob:take(), { { READY, "Core 1.0", 1, 2 } })
end

tests["reloads keep the queue and the bucket, so none bursts past the limit"] = function()
  local world, alice, bob = AliceAndBob()
  for round = 0, 4 do
    alice:count(round * 20 + 1, round * 20 + 20)
    world:wait(10)
    alice:reload()
  end
  world:wait(10000)
  local texts = bob:texts()
  Same({ #texts, texts[100], alice.core.GetLastRequestId() }, { 100, "100", 100 })
end

tests["a failure from before a reload blames the right prefix"] = function()
  local world, alice = AliceAndBob()
  alice.chat.SendAddonMessage("Old", "", "WHISPER", "Nobody")
  alice:reload()
  alice.chat.SendAddonMessage("New", "", "RAID")
  world:wait()
  Same(alice:take(), {
    { READY, "Core 1.0", 1, 2 },
    { FAILED, "Old", 4, "TARGET_OFFLINE", 1 },
    { FAILED, "New", 5, "NOT_AVAILABLE", 2 },
  })
end

tests["when the connection drops, each message has been sent or fails"] = function()
  local world, alice, bob = AliceAndBob()
  alice:count(1, 40)
  world:wait()
  alice:drop()
  local arrived, expected = #bob:texts(), {}
  for id = arrived + 1, 40 do
    expected[#expected + 1] = { FAILED, "Demo", 5, "NOT_AVAILABLE", id }
  end
  assert(arrived > 0 and arrived < 40)
  Same(alice:take(), expected)
  Same({ alice.core.IsAvailable(), alice.core.GetPendingMessages() }, { false, 0 })
  Same(alice.core.GetSentMessages(), arrived)
end

tests["a reconnection keeps the prefixes and the count of ids, and fires READY again"] = function()
  local world, alice, bob = AliceAndBob()
  bob:count(1, 3)
  world:wait()
  bob:drop()
  bob:take()
  bob:connect()
  bob:enter("Bob")
  Same(bob:take(), { { READY, "Core 1.0", 1, 2 } })
  alice:count(1, 1)
  world:wait()
  Same(bob:texts(), { "1" })
  bob:count(4, 4)
  Same(bob.core.GetLastRequestId(), 4)
end

tests["frames that sleep through a reconnection get one READY, after the failures"] = function()
  local world, alice = AliceAndBob()
  alice:count(1, 1)
  for _ = 1, 3 do
    alice:host("drop")
    alice:host("connect", false)
    for _ = 1, 10 do
      world.network:step(0)
    end
  end
  alice:enter("Alice")
  Same(alice:take(), { { FAILED, "Demo", 5, "NOT_AVAILABLE", 1 }, { READY, "Core 1.0", 1, 2 } })
end

return tests
