-- Narrows the standard library, and is the way into a script's code. Scripts may change any global,
-- so here and in the other files all that is used later is held in locals.

--- What the Rust side gives to every state.
---@class Host
---@field label string Whose state this is.
---@field print fun(text: string)
---@field report fun(message: string) Prints an error, with the stack of this moment.
---@field warn fun(topic: string, message: string) Prints a warning, once for each topic.
---@field enter fun(callback: function) Names the code to blame if it cannot be interrupted.
---@field abort fun(cause: string) Prints an error and ends the process.

--- What the bench's Lua files share. Each adds its own functions.
---@class Bench
---@field now number
---@field os oslib

---@type Host, Bench
local host, bench = ...

local error, load, tostring, xpcall = error, load, tostring, xpcall
local concat, gsub, pack = table.concat, string.gsub, table.pack

bench.os = os
_G.os, _G.dofile, _G.loadfile, _G.warn, string.dump = nil, nil, nil, nil, nil

---@type fun(chunk: string|function, name: string?, mode: string?, ...: table): function?, string?
function _G.load(chunk, name, _, ...) return load(chunk, name, "t", ...) end

---@type fun(...: any)
function _G.print(...)
  local texts = pack(...)
  for index = 1, texts.n do
    texts[index] = tostring(texts[index])
  end
  host.print(concat(texts, " "))
end
bench.print = print

---@param holds any
---@param usage string
function bench.check(holds, usage)
  if not holds then
    error("usage: " .. usage, 0)
  end
end

---@param problem any
local function report(problem)
  -- The bench's own lines mean nothing to an author.
  host.report((gsub(tostring(problem), "%(bench%):%d+: ", "")))
end
bench.report = report

---@type function?
local entered

--- The host hears only of a change, which takes a fifth off a frame with one script.
---@param callback function
local function enter(callback)
  if callback ~= entered then
    entered = callback
    host.enter(callback)
  end
end
bench.enter = enter

--- Runs a script's function, and reports its error.
---@param callback function
---@param ... any
---@return boolean succeeded
function bench.protect(callback, ...)
  enter(callback)
  local succeeded, unreported = xpcall(callback, report, ...)
  -- Lua calls no message handler when memory runs out.
  if not succeeded and unreported then
    host.abort(tostring(unreported))
  end
  return succeeded
end

--- Gives the same random numbers on every run.
---@param time number
function bench.start(time)
  local seed = math.floor(time * 1000)
  for _, code in utf8.codes(host.label) do
    seed = seed * 31 + code
  end
  math.randomseed(seed)
  bench.now = time
end
