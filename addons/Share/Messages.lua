-- A message is a word and then its text. The other files say what to do for each word and event.

---@class Share
---@field on table<string, fun(...: any)> Handlers by event.
---@field hear table<string, fun(sender: string, text: string)> Handlers by a message's word.

---@type string, Share
local PREFIX, share = ...
share.on, share.hear = {}, {}

--- It uses only SAY and WHISPER, since not every server has PARTY and GUILD.
---@param word string
---@param text string|number
---@param target string? Without one, everybody nearby hears it.
function share.send(word, text, target)
  C_ChatInfo.SendAddonMessage(PREFIX, word .. " " .. text, target and "WHISPER" or "SAY", target)
end

---@type ArchCore.OnMessage
function share.on.CHAT_MSG_ADDON(prefix, message, _, sender)
  -- Other AddOns' prefixes come here too, and SAY comes back to its sender.
  if prefix == PREFIX and sender ~= UnitName("player") then
    local word, text = message:match("^(%l+) (.*)")
    if share.hear[word] then
      share.hear[word](sender, text)
    end
  end
end

C_ChatInfo.RegisterAddonMessagePrefix(PREFIX)

local frame = CreateFrame("Frame")
frame:RegisterEvent("ARCHCORE_EXTENSIONS_READY")
frame:RegisterEvent("ARCHCORE_TEXTS")
frame:RegisterEvent("CHAT_MSG_ADDON")
frame:SetScript("OnEvent", function(_, event, ...) share.on[event](...) end)
