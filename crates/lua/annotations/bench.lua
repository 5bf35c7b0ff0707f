---@meta
-- What `archext addon` offers beside the AddOn API. Leave this file out if your game client has
-- annotations of its own.

---@class Frame
---@field RegisterEvent fun(self: Frame, event: ArchCore.Event|string)
---@field UnregisterEvent fun(self: Frame, event: ArchCore.Event|string)
---@field UnregisterAllEvents fun(self: Frame)
---@field SetScript fun(self: Frame, name: "OnEvent"|"OnUpdate", script: fun(self: Frame, ...: any)?)
---@field Show fun(self: Frame)
---@field Hide fun(self: Frame) A hidden frame gets events, but no OnUpdate.
---@field IsShown fun(self: Frame): boolean

---@param kind? string
---@param name? string A global to hold the frame.
---@return Frame
function CreateFrame(kind, name) end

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

--- Loads the files into a new Lua state, once this frame has ended.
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
