---@meta
-- What `archext addon` offers beside the AddOn API. Leave this file out if your game client has
-- annotations of its own. World of Warcraft's aliases, such as `tinsert`, are not repeated here.

--- Any other method of a widget, such as `SetPoint`, is accepted and does nothing.
---@class Frame
---@field RegisterEvent fun(self: Frame, event: ArchCore.Event|string)
---@field RegisterAllEvents fun(self: Frame)
---@field UnregisterEvent fun(self: Frame, event: ArchCore.Event|string)
---@field UnregisterAllEvents fun(self: Frame)
---@field IsEventRegistered fun(self: Frame, event: string): boolean
---@field SetScript fun(self: Frame, name: "OnEvent"|"OnUpdate"|"OnShow"|"OnHide"|string, script: fun(self: Frame, ...: any)?)
---@field HookScript fun(self: Frame, name: string, hook: fun(self: Frame, ...: any))
---@field GetScript fun(self: Frame, name: string): function?
---@field Show fun(self: Frame)
---@field Hide fun(self: Frame) A hidden frame gets events, but no OnUpdate.
---@field IsShown fun(self: Frame): boolean
---@field [string] any

---@param kind? string
---@param name? string A global to hold the frame.
---@param parent? Frame
---@param template? string
---@return Frame
function CreateFrame(kind, name, parent, template) end

--- The handler of `/cmd` is `SlashCmdList.KEY`, where a global `SLASH_KEY1` is `"/cmd"`.
---@type table<string, fun(rest: string)>
SlashCmdList = {}

---@param name string
---@return boolean loaded
---@return "MISSING"|"FAILED"|nil reason
function LoadAddOn(name) end

---@param name string
---@return boolean
function IsAddOnLoaded(name) end

---@param name string
---@param key string A key of its `.toc`, in any letter case.
---@return string?
function GetAddOnMetadata(name, key) end

---@return boolean isLoggedIn True from PLAYER_LOGIN on.
function IsLoggedIn() end

---@return string locale Such as `frFR`.
function GetLocale() end

---@param separators string Each of its characters is one.
---@param text string
---@param limit? integer The most pieces to give.
---@return string ...
function strsplit(separators, text, limit) end

---@return number seconds Since the run began. It stands still within a frame.
function GetTime() end

---@return number
function GetFramerate() end

---@param unit "player"
---@return string?
function UnitName(unit) end

C_Timer = {}

---@param seconds number
---@param callback fun()
function C_Timer.After(seconds, callback) end

---@class Ticker
---@field Cancel fun(self: Ticker)
---@field IsCancelled fun(self: Ticker): boolean

---@param seconds number
---@param callback fun(timer: Ticker)
---@return Ticker
function C_Timer.NewTimer(seconds, callback) end

---@param seconds number
---@param callback fun(ticker: Ticker)
---@param times? integer Without it, the ticker goes on until it is cancelled.
---@return Ticker
function C_Timer.NewTicker(seconds, callback, times) end

--- Logs out and loads the AddOns into a new Lua state, once this frame has ended.
function ReloadUI() end

--- Has `hook` called with the same arguments after each call of the function.
---@param owner table
---@param name string
---@param hook function
---@overload fun(name: string, hook: function)
function hooksecurefunc(owner, name, hook) end

--- Calls a function, and reports its error instead of raising it.
---@param callback function
---@param ... any
---@return any ...
function securecallfunction(callback, ...) end

---@return fun(message: any) report
function geterrorhandler() end

---@param name string
---@param context? string
---@return string name Unchanged, since there are no realms.
function Ambiguate(name, context) end

---@generic T: table
---@param list T
---@return T emptied
function wipe(list) end
