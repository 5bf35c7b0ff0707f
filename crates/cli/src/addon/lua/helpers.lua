-- World of Warcraft's aliases and helpers, which the game client's Lua 5.4 has too.

---@type Host, Bench
local _, bench = ...

---@type table<string, any>
local _G = _G
local next, select, tonumber, tostring, type, xpcall = next, select, tonumber, tostring, type, xpcall
local concat, pack, unpack = table.concat, table.pack, table.unpack
local find, format, gmatch, gsub = string.find, string.format, string.gmatch, string.gsub
local match, sub, modf, numberType = string.match, string.sub, math.modf, math.type

--- `time()` counts from here, so that every run has the same dates: 1 January 2026, in UTC.
local EPOCH = 1767225600
--- In days, where 1 March of the year 0 is day 1.
local FIRST_DAY_OF_1970 = 719469

--- `%d` and its kin truncate a fraction, where Lua 5.4 raises an error.
---@type fun(pattern: string, ...: any): string
function _G.string.format(pattern, ...)
  local values, index = pack(...), 0
  for conversion in gmatch(type(pattern) == "string" and pattern or "", "%%[-+ #%d.]*(.)") do
    index = index + (conversion == "%" and 0 or 1)
    local number = find("cdiouxX", conversion, 1, true) and tonumber(values[index])
    if number and numberType(number) == "float" then
      values[index] = modf(number)
    end
  end
  return format(pattern, unpack(values, 1, values.n))
end

---@param characters string
---@return string class A pattern's set of these characters, without its brackets.
local function set(characters) return (gsub(characters, "%W", "%%%0")) end

---@type fun(separators: string, text: string, limit: integer?): ...
function _G.string.split(separators, text, limit)
  local pieces, start, separator = {}, 1, "[" .. set(separators) .. "]"
  while separators ~= "" and #pieces + 1 ~= limit do
    local found = find(text, separator, start)
    if not found then
      break
    end
    pieces[#pieces + 1], start = sub(text, start, found - 1), found + 1
  end
  pieces[#pieces + 1] = sub(text, start)
  return unpack(pieces)
end

---@type fun(separator: string, ...: string): string
function _G.string.join(separator, ...) return concat({ ... }, separator) end

---@type fun(text: string, characters: string?): string
function _G.string.trim(text, characters)
  local kept = characters == "" and "." or "[^" .. set(characters or " \t\r\n") .. "]"
  local first = find(text, kept)
  return first and match(text, ".*" .. kept, first) or ""
end

---@type fun(list: table): table
function _G.table.wipe(list)
  for key in next, list do
    list[key] = nil
  end
  return list
end

---@type fun(list: table, wanted: any): boolean
function _G.tContains(list, wanted)
  for _, value in next, list do
    if value == wanted then
      return true
    end
  end
  return false
end

---@type fun(source: table): table
local function copyTable(source)
  local copy = {}
  for key, value in next, source do
    copy[key] = type(value) == "table" and copyTable(value) or value
  end
  return copy
end
_G.CopyTable = copyTable

---@type fun(object: table, ...: table): table
local function mixin(object, ...)
  for index = 1, select("#", ...) do
    for key, value in next, (select(index, ...)) do
      object[key] = value
    end
  end
  return object
end
_G.Mixin = mixin

---@type fun(...: any): ...
function _G.tostringall(...)
  local texts = pack(...)
  for index = 1, texts.n do
    texts[index] = tostring(texts[index])
  end
  return unpack(texts, 1, texts.n)
end

---@param combine fun(a: integer, b: integer): integer
---@return fun(first: number, ...: number): integer operation On 32 bits, with an unsigned result.
local function bitwise(combine)
  return function(first, ...)
    local result = modf(first % 0x100000000)
    for index = 1, select("#", ...) do
      result = combine(result, (modf(select(index, ...) % 0x100000000)))
    end
    return result & 0xFFFFFFFF
  end
end

local bxor = bitwise(function(a, b) return a ~ b end)
_G.bit = {
  band = bitwise(function(a, b) return a & b end),
  bor = bitwise(function(a, b) return a | b end),
  bxor = bxor,
  bnot = function(a) return bxor(a, 0xFFFFFFFF) end,
  lshift = bitwise(function(a, by) return a << (by & 31) end),
  rshift = bitwise(function(a, by) return a >> (by & 31) end),
  arshift = bitwise(function(a, by) return ((a ~ 0x80000000) - 0x80000000) // (1 << (by & 31)) end),
}

---@type fun(callback: function|string, ...: any): ...
local function securecall(callback, ...)
  local callable = type(callback) == "string" and _G[callback] or callback
  local results = pack(xpcall(callable, bench.report, ...))
  return unpack(results, 2, results[1] and results.n or 1)
end
_G.securecall, _G.securecallfunction = securecall, securecall

---@type fun(owner: any, name: any, hook: any)
function _G.hooksecurefunc(owner, name, hook)
  if type(owner) == "string" then
    owner, name, hook = _G, owner, name
  end
  ---@type any
  local original = type(owner) == "table" and owner[name]
  bench.check(type(original) == "function" and type(hook) == "function",
    "hooksecurefunc([table,] name of a function, hook)")
  owner[name] = function(...)
    local results = pack(original(...))
    securecall(hook, ...)
    return unpack(results, 1, results.n)
  end
end

---@type fun(): function
function _G.geterrorhandler() return bench.report end

---@type fun(): boolean
function _G.issecurevariable() return false end

--- Reads a date as UTC, where `os.time` would use the machine's time zone.
---@param date osdateparam
---@return integer
local function secondsAt(date)
  bench.check(type(date) == "table" and date.year and date.month and date.day,
    "time({ year = number, month = number, day = number })")
  -- A year that starts in March ends with its leap day.
  local months = date.year * 12 + date.month - 3
  local year, month = months // 12, months % 12
  local days = year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + date.day
  local hours = (days - FIRST_DAY_OF_1970) * 24 + (date.hour or 12)
  return (modf((hours * 60 + (date.min or 0)) * 60 + (date.sec or 0)))
end

--- As `os.time` does, it brings the date's fields into their ranges.
---@type fun(date: osdateparam?): integer
local function time(date)
  if not date then
    return EPOCH + modf(bench.now)
  end
  local seconds = secondsAt(date)
  mixin(date, bench.os.date("!*t", seconds))
  return seconds
end
_G.time, _G.GetServerTime = time, time

---@type fun(pattern: string?, moment: integer?): string|osdate
function _G.date(pattern, moment)
  return bench.os.date(gsub(pattern or "%c", "^!?", "!"), moment or time())
end

--- Real processor time, since AddOns use it to cut long work into frames.
---@type fun(): number
function _G.debugprofilestop() return bench.os.clock() * 1000 end

---@type fun(list: table): integer
function _G.table.getn(list) return #list end

for library, aliases in next, {
  [string] = "format gmatch gsub strbyte strchar strfind strjoin strlen strlower strmatch strrep "
    .. "strsplit strsub strtrim strupper",
  [table] = "getn sort tconcat tinsert tremove unpack wipe",
  [math] = "abs ceil floor frexp ldexp max min random sqrt",
} do
  for alias in gmatch(aliases, "%a+") do
    _G[alias] = library[alias] or library[match(alias, "^str(.*)") or sub(alias, 2)]
  end
end
_G.loadstring, _G.mod, _G.strrev = _G.load, math.fmod, string.reverse
