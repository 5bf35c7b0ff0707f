---@meta
-- The AddOn API, for the Lua language server. Add this folder to `workspace.library`.

Enum = {}

---@enum Enum.SendAddonMessageResult
Enum.SendAddonMessageResult = {
  Success = 0,
  InvalidPrefix = 1,
  InvalidMessage = 2,
  AddonMessageThrottle = 3,
  InvalidChatType = 4,
  NotInGroup = 5,
  TargetRequired = 6,
  InvalidChannel = 7,
  ChannelThrottle = 8,
  GeneralError = 9,
  NotInGuild = 10,
  AddOnMessageLockdown = 11,
  TargetOffline = 12,
}

---@enum Enum.RegisterAddonMessagePrefixResult
Enum.RegisterAddonMessagePrefixResult = {
  Success = 0,
  DuplicatePrefix = 1,
  InvalidPrefix = 2,
  MaxPrefixes = 3,
}

--- Why a request failed. These are not the numbers of `Enum.SendAddonMessageResult`.
---@enum Enum.ArchCoreResult
Enum.ArchCoreResult = {
  OK = 0,
  INVALID_PREFIX = 1,
  MESSAGE_TOO_LONG = 2,
  THROTTLED = 3,
  TARGET_OFFLINE = 4,
  NOT_AVAILABLE = 5,
  NOT_IN_GROUP = 6,
  NOT_ALLOWED = 7,
  TARGET_NO_EXTENSION = 8,
  INVALID_REQUEST = 9,
}

---@alias ArchCore.Channel "WHISPER"|"SAY"|"PARTY"|"GUILD"|"RAID"|"CHANNEL"|"SERVER"
---@alias ArchCore.Capability "addon-msg"|"language"|"client-tables"|string

---@alias ArchCore.TextKind
---| "npc_name"
---| "monster_name"
---| "item_name"
---| "item_desc"
---| "quest_name"
---| "quest_desc"
---| "skill_name"
---| "region_name"
---| "npc_dialog"

---@alias ArchCore.Event
---| "CHAT_MSG_ADDON" # see ArchCore.OnMessage
---| "ARCHCORE_EXTENSIONS_READY" # see ArchCore.OnReady
---| "ARCHCORE_ADDON_MESSAGE_FAILED" # see ArchCore.OnFailed
---| "ARCHCORE_LANGUAGE_CHANGED" # see ArchCore.OnLanguageChanged
---| "ARCHCORE_TEXTS" # see ArchCore.OnTexts

---@alias ArchCore.OnMessage fun(prefix: string, text: string, channel: ArchCore.Channel, sender: string, target: string, zoneChannelId: 0, localId: 0, channelName: "", instanceId: 0, senderCid: integer)
---@alias ArchCore.OnReady fun(software: string, major: integer, minor: integer)
---@alias ArchCore.OnFailed fun(prefix: string, result: Enum.ArchCoreResult, resultName: string, requestId: integer)
---@alias ArchCore.OnLanguageChanged fun(language: string, languages: string)
---@alias ArchCore.OnTexts fun(requestId: integer, language: string, kind: ArchCore.TextKind, texts: table<integer, string>)

---@class ArchCore.Limits
---@field maxPayload integer The most bytes in one message.
---@field burst integer How many messages the server takes at once.
---@field perSecond integer How many more it takes each second.

C_ChatInfo = {}

--- Asks for CHAT_MSG_ADDON with this prefix, until the interface is reloaded. It works offline.
---@param prefix string 1 to 16 printable ASCII characters, with no space.
---@return boolean registered Also true for a duplicate.
---@return Enum.RegisterAddonMessagePrefixResult result
function C_ChatInfo.RegisterAddonMessagePrefix(prefix) end

---@param prefix string
---@return boolean
---@nodiscard
function C_ChatInfo.IsAddonMessagePrefixRegistered(prefix) end

---@return string[] prefixes Sorted.
---@nodiscard
function C_ChatInfo.GetRegisteredAddonMessagePrefixes() end

--- Queues a message, and never raises. After Success it is sent, or ARCHCORE_ADDON_MESSAGE_FAILED
--- fires. Only AddonMessageThrottle is worth a retry.
---@param prefix string It must not start with `AC.`.
---@param text string|number|nil Any bytes, up to `maxPayload`.
---@param chatType? ArchCore.Channel|"OFFICER" PARTY by default.
---@param target? string|number For WHISPER, a character's name; for CHANNEL, the channel.
---@return Enum.SendAddonMessageResult
function C_ChatInfo.SendAddonMessage(prefix, text, chatType, target) end

C_ChatInfo.SendAddonMessageLogged = C_ChatInfo.SendAddonMessage
SendAddonMessage = C_ChatInfo.SendAddonMessage
RegisterAddonMessagePrefix = C_ChatInfo.RegisterAddonMessagePrefix

C_ArchCore = {}

--- Whether this connection has negotiated the extensions.
---@return boolean
---@nodiscard
function C_ArchCore.IsAvailable() end

---@return table<ArchCore.Capability, integer> versions
---@nodiscard
function C_ArchCore.GetCapabilities() end

---@param name ArchCore.Capability
---@return integer? version
---@nodiscard
function C_ArchCore.HasCapability(name) end

---@return ArchCore.Limits?
---@nodiscard
function C_ArchCore.GetLimits() end

--- The language that the server applies, such as `fr`.
---@return string?
---@nodiscard
function C_ArchCore.GetLanguage() end

--- The languages on offer, in the server's order.
---@return string[]
---@nodiscard
function C_ArchCore.GetLanguages() end

---@return string? software
---@return integer? major The protocol's version.
---@return integer? minor
---@nodiscard
function C_ArchCore.GetServerSoftware() end

--- Asks for texts. ARCHCORE_TEXTS or ARCHCORE_ADDON_MESSAGE_FAILED follows, with the same id.
---@param kind ArchCore.TextKind
---@param ids integer[] 1 to 64 of them.
---@return integer? requestId Nil if nothing was asked.
function C_ArchCore.RequestTexts(kind, ids) end

--- How many accepted messages have not gone out yet.
---@return integer
---@nodiscard
function C_ArchCore.GetPendingMessages() end

--- How many messages have gone out, on all connections.
---@return integer
---@nodiscard
function C_ArchCore.GetSentMessages() end

--- The id of the last accepted message, to match it with a failure.
---@return integer?
---@nodiscard
function C_ArchCore.GetLastRequestId() end
