-- Tells those nearby of this AddOn's version, and asks the server for a quest's name.

---@type string, Share
local name, share = ...
local QUEST = 1

---@type ArchCore.OnReady
function share.on.ARCHCORE_EXTENSIONS_READY()
  share.send("hello", GetAddOnMetadata(name, "Version") or "?")
  C_ArchCore.RequestTexts("quest_name", { QUEST })
end

function share.hear.hello(sender, version)
  print(sender .. " is here with version " .. version)
end

---@type ArchCore.OnTexts
function share.on.ARCHCORE_TEXTS(_, language, kind, texts)
  if kind == "quest_name" and texts[QUEST] then
    print(("quest %d in %s: %s"):format(QUEST, language, texts[QUEST]))
  end
end
