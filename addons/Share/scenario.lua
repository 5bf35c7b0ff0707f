-- Alice sends Bob 1,000 rows, and all arrive through a stall, a reload and a lost connection.

local alice = join("Alice")
local bob = join("Bob", { lang = "de" })
bob:lag(0.1)

---@param count integer
local function expectRows(count)
  expect(function() return bob:eval("#ShareDB.rows") >= count end, 60)
end

alice:type("/share 1000")
alice:type("/share Bob")
expectRows(200)
bob:stall(7)
expectRows(400)
bob:reload()
expectRows(600)
alice:drop()
wait(2)
join("Alice")
expectRows(1000)

assert(table.concat(bob:eval("ShareDB.rows")) == table.concat(alice:eval("ShareDB.rows")))
