-- Each player announces this AddOn's version to the party, whispers theirs back to whoever
-- announces one, and asks the server for a quest's name.

local PREFIX, VERSION, QUEST = "Hello", "1.0", 1

---@param text string
---@param channel ArchCore.Channel
---@param target string?
local function send(text, channel, target)
  local result = C_ChatInfo.SendAddonMessage(PREFIX, text, channel, target)
  if result ~= Enum.SendAddonMessageResult.Success then
    print("could not send: result " .. result)
  end
end

local on = {}

---@type ArchCore.OnReady
function on.ARCHCORE_EXTENSIONS_READY()
  send(VERSION, "PARTY")
  C_ArchCore.RequestTexts("quest_name", { QUEST })
end

---@type ArchCore.OnMessage
function on.CHAT_MSG_ADDON(prefix, version, channel, sender)
  -- Other AddOns' prefixes come here too, and a party message comes back to its sender.
  if prefix ~= PREFIX or sender == UnitName("player") then
    return
  end
  if channel == "WHISPER" then
    print(sender .. " replies with version " .. version)
  else
    print(sender .. " announces version " .. version)
    send(VERSION, "WHISPER", sender)
  end
end

---@type ArchCore.OnTexts
function on.ARCHCORE_TEXTS(_, language, kind, texts)
  if kind == "quest_name" and texts[QUEST] then
    print(("quest %d in %s: %s"):format(QUEST, language, texts[QUEST]))
  end
end

---@type ArchCore.OnFailed
function on.ARCHCORE_ADDON_MESSAGE_FAILED(prefix, _, reason)
  if prefix == PREFIX then
    print("a message failed: " .. reason)
  end
end

C_ChatInfo.RegisterAddonMessagePrefix(PREFIX)

local frame = CreateFrame("Frame")
for event in pairs(on) do
  frame:RegisterEvent(event)
end
frame:SetScript("OnEvent", function(_, event, ...) on[event](...) end)
