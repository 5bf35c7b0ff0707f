-- `C_Timer`, on a binary heap.

---@type Host, Bench
local _, bench = ...

local huge, setmetatable, type = math.huge, setmetatable, type

---@class Timer
---@field due number
---@field order integer Timers that are due together fire in the order in which they were set.
---@field run fun()
---@field cancelled boolean?

---@type Timer[], integer
local heap, made = {}, 0

---@type fun(a: Timer, b: Timer): boolean
local function isBefore(a, b) return a.due < b.due or (a.due == b.due and a.order < b.order) end

---@param timer Timer
local function push(timer)
  made = made + 1
  timer.order = made
  local place = #heap + 1
  while place > 1 and isBefore(timer, heap[place // 2]) do
    heap[place], place = heap[place // 2], place // 2
  end
  heap[place] = timer
end

---@return Timer
local function pop()
  local first, last, size, place = heap[1], heap[#heap], #heap - 1, 1
  while place * 2 <= size do
    local child = place * 2
    child = child < size and isBefore(heap[child + 1], heap[child]) and child + 1 or child
    if not isBefore(heap[child], last) then
      break
    end
    heap[place], place = heap[child], child
  end
  heap[place] = last
  heap[size + 1] = nil
  return first
end

---@param name string
---@param seconds any
---@param callback any
local function checkArguments(name, seconds, callback)
  local isNumber = type(seconds) == "number" and seconds == seconds
  bench.check(isNumber and type(callback) == "function", "C_Timer." .. name .. "(seconds, callback)")
end

---@param seconds number
---@param callback fun(ticker: Ticker)
---@param times number
---@return Ticker
local function newTicker(seconds, callback, times)
  ---@type Timer, Ticker
  local timer, ticker = { due = bench.now + seconds }, nil
  ticker = setmetatable({}, { __index = {
    Cancel = function() timer.cancelled = true end,
    IsCancelled = function() return timer.cancelled == true end,
  } })
  function timer.run()
    times = times - 1
    bench.protect(callback, ticker)
    if times > 0 then
      timer.due = timer.due + seconds
      push(timer)
    end
  end
  push(timer)
  return ticker
end

_G.C_Timer = {
  ---@type fun(seconds: number, callback: fun())
  After = function(seconds, callback)
    checkArguments("After", seconds, callback)
    push({ due = bench.now + seconds, run = function() bench.protect(callback) end })
  end,
  ---@type fun(seconds: number, callback: fun(timer: Ticker)): Ticker
  NewTimer = function(seconds, callback)
    checkArguments("NewTimer", seconds, callback)
    return newTicker(seconds, callback, 1)
  end,
  ---@type fun(seconds: number, callback: fun(ticker: Ticker), times: integer?): Ticker
  NewTicker = function(seconds, callback, times)
    checkArguments("NewTicker", seconds, callback)
    bench.check(times == nil or type(times) == "number", "C_Timer.NewTicker(seconds, callback, times)")
    return newTicker(seconds, callback, times or huge)
  end,
}

--- The clock counts nanoseconds, so a sum of seconds may miss its frame by a rounding.
---@return number
local function nextDue() return heap[1] and heap[1].due - 1e-8 or huge end
bench.nextTimer = nextDue

--- A timer that these set waits for the next frame, however short it is.
function bench.runTimers()
  if nextDue() > bench.now then
    return
  end
  ---@type Timer[]
  local due = {}
  while nextDue() <= bench.now do
    due[#due + 1] = pop()
  end
  for index = 1, #due do
    if not due[index].cancelled then
      due[index].run()
    end
  end
end

---@return integer
function bench.waitingTimers()
  local count = 0
  for index = 1, #heap do
    count = count + (heap[index].cancelled and 0 or 1)
  end
  return count
end
