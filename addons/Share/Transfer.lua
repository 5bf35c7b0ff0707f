-- `/share 1000` makes up so many rows, and `/share Bob` sends them to Bob in place of his own. The
-- receiver asks for each part in turn, and asks again if none comes. So nothing is missing after a
-- reload or a lost connection on either side.

---@type string, Share
local _, share = ...
local PART_BYTES, RETRY_SECONDS = 230, 5

---@class ShareDB
---@field rows string[]
---@field offered table<string, true> Who may ask for the rows.
---@field source { name: string, total: integer }? Whose rows are still coming.
ShareDB = ShareDB or { rows = {}, offered = {} }

---@type Ticker?
local retry

local function askForMore()
  if retry then
    retry:Cancel()
  end
  local source = ShareDB.source
  if source and #ShareDB.rows >= source.total then
    print(("has all %d rows from %s"):format(source.total, source.name))
    ShareDB.source = nil
  elseif source then
    share.send("want", #ShareDB.rows + 1, source.name)
    retry = C_Timer.NewTimer(RETRY_SECONDS, askForMore)
  end
end

function share.hear.offer(sender, text)
  local total = math.tointeger(tonumber(text))
  if total then
    ShareDB.rows, ShareDB.source = {}, { name = sender, total = total }
    askForMore()
  end
end

function share.hear.want(sender, text)
  local first = math.tointeger(tonumber(text))
  if not (ShareDB.offered[sender] and ShareDB.rows[first]) then
    return
  end
  local part = tostring(first)
  for index = first, #ShareDB.rows do
    if #part + #ShareDB.rows[index] >= PART_BYTES then
      break
    end
    part = part .. "\n" .. ShareDB.rows[index]
  end
  share.send("rows", part, sender)
end

function share.hear.rows(sender, text)
  local part, rows = { strsplit("\n", text) }, ShareDB.rows
  -- A part comes twice if it was only late when it was asked for again.
  if ShareDB.source and ShareDB.source.name == sender and tonumber(part[1]) == #rows + 1 then
    table.move(part, 2, #part, #rows + 1, rows)
    askForMore()
  end
end

SLASH_SHARE1 = "/share"

---@param text string
function SlashCmdList.SHARE(text)
  local count = math.tointeger(tonumber(text))
  if count then
    ShareDB.rows = {}
    for index = 1, count do
      ShareDB.rows[index] = "row " .. index
    end
  else
    ShareDB.offered[text] = true
    share.send("offer", #ShareDB.rows, text)
  end
end

askForMore()
