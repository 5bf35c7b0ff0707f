//! Runs the tests that are written in Lua. Each `.lua` file here gives a table of named tests, and
//! each test gets a fresh Lua state with `support.lua` in it.

mod embedding;
mod network;

use std::collections::BTreeSet;

use mlua::{Function, Lua, Result, Table};

fn load(file: &str, source: &str) -> Result<(Lua, Table)> {
    let lua = Lua::new();
    let support = lua.load(include_str!("support.lua")).set_name("@support.lua");
    support.call::<()>(lua.create_function(network::create)?)?;
    let tests = lua.load(source).set_name(format!("@{file}")).eval()?;
    Ok((lua, tests))
}

fn run(file: &str, source: &str) -> Result<()> {
    let (_lua, tests) = load(file, source)?;
    let names = tests.pairs::<String, Function>().map(|test| test.map(|(name, _)| name));
    let names = names.collect::<Result<BTreeSet<_>>>()?;
    assert!(!names.is_empty());
    let mut failures = String::new();
    for name in names {
        let (_lua, tests) = load(file, source)?;
        if let Err(error) = tests.get::<Function>(name.as_str())?.call::<()>(()) {
            failures += &format!("\n{name}: {error}\n");
        }
    }
    assert!(failures.is_empty(), "{failures}");
    Ok(())
}

macro_rules! lua_tests {
    ($($file:ident)*) => {$(
        #[test]
        fn $file() -> Result<()> {
            run(concat!(stringify!($file), ".lua"), include_str!(concat!(stringify!($file), ".lua")))
        }
    )*};
}

lua_tests!(arguments events libraries lifetimes states);
