//! A Lua value outside any state, for saved variables and for `eval`.

use std::ffi::c_void;

use anyhow::{ensure, Result};
use mlua::{IntoLua, Lua, Table, Value};

const MAX_DEPTH: usize = 200;
/// A table is copied once for each way to reach it, so a small state can hold a huge value.
const MAX_VALUES: usize = 5_000_000;

pub(super) enum Plain {
    Nil,
    Boolean(bool),
    Integer(i64),
    Number(f64),
    Text(Box<[u8]>),
    Table(Vec<(Plain, Plain)>),
}

impl Plain {
    /// Keeps what a file of saved variables can hold. Anything else is left out, and so is a table
    /// within itself.
    pub(super) fn copy(value: &Value) -> Result<Self> {
        Copier { ancestors: Vec::new(), values: 0 }.copy(value)
    }
}

struct Copier {
    ancestors: Vec<*const c_void>,
    values: usize,
}

impl Copier {
    fn copy(&mut self, value: &Value) -> Result<Plain> {
        self.values += 1;
        ensure!(self.values <= MAX_VALUES, "it has over {MAX_VALUES} keys and values");
        Ok(match value {
            Value::Boolean(flag) => Plain::Boolean(*flag),
            Value::Integer(number) => Plain::Integer(*number),
            Value::Number(number) => Plain::Number(*number),
            Value::String(text) => Plain::Text(text.as_bytes()[..].into()),
            Value::Table(table) if !self.ancestors.contains(&table.to_pointer()) => {
                self.copy_table(table)?
            }
            _ => Plain::Nil,
        })
    }

    fn copy_table(&mut self, table: &Table) -> Result<Plain> {
        ensure!(self.ancestors.len() < MAX_DEPTH, "its tables are over {MAX_DEPTH} deep");
        self.ancestors.push(table.to_pointer());
        let mut fields = Vec::new();
        for (key, value) in table.pairs::<Value, Value>().flatten() {
            let key = if key.is_table() { Plain::Nil } else { self.copy(&key)? };
            if !matches!(key, Plain::Nil) {
                fields.push((key, self.copy(&value)?));
            }
        }
        self.ancestors.pop();
        Ok(Plain::Table(fields))
    }
}

impl IntoLua for &Plain {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        Ok(match self {
            Plain::Nil => Value::Nil,
            Plain::Boolean(flag) => Value::Boolean(*flag),
            Plain::Integer(number) => Value::Integer(*number),
            Plain::Number(number) => Value::Number(*number),
            Plain::Text(text) => Value::String(lua.create_string(text)?),
            Plain::Table(fields) => {
                Value::Table(lua.create_table_from(fields.iter().map(|(key, value)| (key, value)))?)
            }
        })
    }
}

impl IntoLua for Plain {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        (&self).into_lua(lua)
    }
}
