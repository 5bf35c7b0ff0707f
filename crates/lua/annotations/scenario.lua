---@meta
-- What a scenario of `archext addon --scenario` can call.

---@class JoinOptions
---@field lang? string The language that the player wishes for.
---@field addons? string[] Paths to load in place of the command's.
---@field classic? boolean The client has no extensions, like the original one.

---@class ScenarioPlayer
---@field type fun(self: ScenarioPlayer, line: string) Types a slash command.
---@field eval fun(self: ScenarioPlayer, expression: string): ... Gives a copy of its value.
---@field reload fun(self: ScenarioPlayer) Reloads the interface.
---@field quit fun(self: ScenarioPlayer) Logs out.
---@field drop fun(self: ScenarioPlayer) Loses the connection.
---@field move fun(self: ScenarioPlayer, x: number, z: number)
---@field party fun(self: ScenarioPlayer, number: integer) 0 leaves the party.
---@field guild fun(self: ScenarioPlayer, number: integer) 0 leaves the guild.
---@field ban fun(self: ScenarioPlayer, isBanned: boolean)
---@field lag fun(self: ScenarioPlayer, seconds: number) Delays the player's bytes, each way.
---@field stall fun(self: ScenarioPlayer, seconds: number) Holds the player's bytes once.

--- Returns once PLAYER_ENTERING_WORLD has fired.
---@param name string
---@param options? JoinOptions
---@return ScenarioPlayer
function join(name, options) end

---@param seconds number
function wait(seconds) end

--- Lets time pass until the condition holds, and fails the run if that takes longer than `seconds`.
---@param condition fun(): any
---@param seconds number
function expect(condition, seconds) end
