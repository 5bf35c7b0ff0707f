//! Lua's values to and from the rules'.
//!
//! Making any Lua value may run a finaliser, which may call the API. So every function converts
//! its arguments first, then borrows, and converts its results after the borrow has ended.

use archext::addon::Argument;
use archext::wire::texts::MAX_IDS;
use mlua::{
    BorrowedBytes, FromLua, FromLuaMulti, IntoLuaMulti, Lua, MaybeSend, Result, Table, Value,
};

/// Any value, where a string is expected. A number counts as one.
pub(crate) enum Text {
    Nil,
    String(BorrowedBytes<'static>),
    Other,
}

impl FromLua for Text {
    fn from_lua(value: Value, lua: &Lua) -> Result<Self> {
        let digits = |digits: String| lua.create_string(digits).map(Value::String);
        let text = match value {
            Value::Nil => return Ok(Self::Nil),
            // Lua would write 10/2 as `5.0`, and 2^53 with an exponent. Adding 0 turns -0 into 0.
            Value::Number(whole) if whole.fract() == 0.0 => digits(format!("{:.0}", whole + 0.0))?,
            // Lua 5.1 would round a long one to 14 digits.
            Value::Integer(whole) => digits(whole.to_string())?,
            Value::String(_) | Value::Number(_) => value,
            _ => return Ok(Self::Other),
        };
        BorrowedBytes::from_lua(text, lua).map(Self::String)
    }
}

impl Text {
    pub(crate) fn argument(&self) -> Argument<'_> {
        match self {
            Self::Nil => Argument::Nil,
            Self::String(bytes) => Argument::Text(bytes),
            Self::Other => Argument::Other,
        }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        let Self::String(bytes) = self else { return None };
        std::str::from_utf8(bytes).ok()
    }
}

/// `None` unless it is a list of ids. It reads one more than a request holds, and no further.
pub(crate) fn text_ids(list: &Value) -> Option<Vec<u32>> {
    let list = list.as_table()?;
    let id = |index| match list.raw_get(index).ok()? {
        Value::Integer(id) => u32::try_from(id).ok(),
        Value::Number(id) => Some(id as u32).filter(|&whole| f64::from(whole) == id),
        _ => None,
    };
    (1..=list.raw_len()).take(MAX_IDS + 1).map(id).collect()
}

/// A table that the binding adds to. Its metamethods are not run.
pub(crate) struct Namespace<'a> {
    lua: &'a Lua,
    pub(crate) table: Table,
}

impl<'a> Namespace<'a> {
    pub(crate) fn globals(lua: &'a Lua) -> Self {
        Self { lua, table: lua.globals() }
    }

    /// The table of this name, which is made if there is none.
    pub(crate) fn child(&self, name: &str) -> Result<Self> {
        let table = match self.table.raw_get(name)? {
            Value::Table(table) => table,
            Value::Nil => self.lua.create_table()?,
            other => {
                let found = other.type_name();
                return Err(mlua::Error::runtime(format!("`{name}` is a {found}, not a table")));
            }
        };
        self.table.raw_set(name, &table)?;
        Ok(Self { lua: self.lua, table })
    }

    pub(crate) fn define<A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        name: &str,
        function: impl Fn(&Lua, A) -> Result<R> + MaybeSend + 'static,
    ) -> Result<mlua::Function> {
        let function = self.lua.create_function(function)?;
        self.table.raw_set(name, &function)?;
        Ok(function)
    }

    pub(crate) fn define_enum(
        &self,
        name: &str,
        members: impl IntoIterator<Item = (&'static str, u8)>,
    ) -> Result<()> {
        let table = self.child(name)?.table;
        members.into_iter().try_for_each(|(name, code)| table.raw_set(name, code))
    }
}
