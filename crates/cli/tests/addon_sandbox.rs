//! `archext addon` keeps AddOns from the machine, and stops those that run away.

mod common;

use common::BenchRun;

const GO_ON: &str = "C_Timer.After(10, function() print('still here') end)";

/// Runs `source`, which must be stopped once at its first line and print nothing.
#[track_caller]
fn assert_stopped(source: &str, cause: &str) {
    let run = BenchRun::alone(&[source, GO_ON]);
    let errors = [format!("error: [A] 1.lua:1: {cause}"), "error: the run had 1 error".into()];
    assert_eq!(run.errors, errors, "{source}");
    assert!(run.out == ["[A] still here"] && !run.succeeded, "{source}: {run:?}");
}

#[track_caller]
fn assert_loops_are_stopped(sources: &[&str]) {
    for source in sources {
        let source = format!("local function loop() while true do end end {source} print('on')");
        assert_stopped(&source, "script ran too long");
    }
}

#[track_caller]
fn assert_unloaded(source: &str, cause: &str) {
    let only_a = format!("if UnitName('player') == 'A' then {source} end");
    let run = BenchRun::new(&[only_a.as_str(), GO_ON], &["--player", "A", "--player", "B"]);
    assert!(run.errors.iter().any(|error| error.contains(cause)), "{run:?}");
    assert!(run.errors[run.errors.len() - 2].contains("AddOns unloaded"), "{run:?}");
    assert!(run.out == ["[B] still here"] && !run.succeeded, "{run:?}");
}

#[test]
fn there_is_no_way_to_files_processes_or_binary_chunks() {
    let source = r#"print(io, os, package, require, debug, dofile, loadfile, warn, ("").dump)
        print(load("\27Lua", "chunk", "b"))
        print(load("return io or dofile or 'text loads'")(), load("return x", "", "t", { x = 1 })())"#;
    let expected = [
        "[A] nil nil nil nil nil nil nil nil nil",
        "[A] nil attempt to load a binary chunk (mode is 't')",
        "[A] text loads 1",
    ];
    assert_eq!(BenchRun::alone(&[source]).clean(), expected);
    let binary = BenchRun::alone(&["\x1BLuaT"]);
    assert!(binary.errors[0].contains("1.lua: attempt to load a binary chunk"), "{binary:?}");
}

#[test]
fn text_cannot_drive_the_terminal_or_forge_a_line() {
    let source = r#"local text = "\27[2J\r\n[B] \0\x7F\xC3\u{9B}\u{202E}\u{2028} é日本"
        print(text) error(text, 0)"#;
    let escaped = r"\u{1b}[2J\r\n[B] \u{0}\u{7f}\xc3\u{9b}\u{202e}\u{2028} é日本";
    let run = BenchRun::alone(&[source]);
    assert_eq!(run.out, [format!("[A] {escaped}")]);
    assert_eq!(run.errors[0], format!("error: [A] 1.lua:2: {escaped}"));
}

#[test]
fn a_loop_is_stopped_inside_whatever_catches_errors() {
    assert_loops_are_stopped(&[
        "loop()",
        "while true do pcall(loop) end",
        "while true do xpcall(loop, loop) end",
        "while true do xpcall(error, loop) end",
        "while true do load(loop) end",
        "securecallfunction(loop)",
    ]);
}

#[test]
fn a_loop_is_stopped_inside_coroutines() {
    assert_loops_are_stopped(&[
        "while true do coroutine.resume(coroutine.create(loop)) end",
        "coroutine.wrap(function() coroutine.wrap(loop)() print('on') end)()",
        "local step = coroutine.wrap(function() while true do coroutine.yield() end end) \
         while true do step() end",
    ]);
}

#[test]
fn a_loop_is_stopped_where_lua_cannot_yield() {
    assert_loops_are_stopped(&[
        "while true do pcall(table.sort, { 1, 2 }, loop) end",
        "while true do xpcall(string.gsub, loop, 'a', 'a', loop) end",
        "error(setmetatable({}, { __tostring = loop }))",
    ]);
}

#[test]
fn a_loop_is_stopped_inside_close_and_gc() {
    assert_loops_are_stopped(&[
        "local it <close> = setmetatable({}, { __close = loop }) loop()",
        "do local it <close> = setmetatable({}, { __close = loop }) end",
        "local body = coroutine.create(function() \
           local it <close> = setmetatable({}, { __close = loop }) coroutine.yield() end) \
         coroutine.resume(body) coroutine.close(body)",
    ]);
    let finaliser = "setmetatable({}, { __gc = function() while true do end end }) \
        C_Timer.After(1, collectgarbage)";
    assert_stopped(finaliser, "script ran too long");
}

#[test]
fn finalisers_run_with_their_object_but_not_as_the_state_closes() {
    let source = "local metatable = { __gc = function(object) print(object.name) end }
        Kept = setmetatable({ name = 'kept' }, metatable)
        setmetatable({ name = 'dropped' }, metatable)
        C_Timer.After(1, collectgarbage)";
    assert_eq!(BenchRun::alone(&[source]).clean(), ["[A] dropped"]);
}

#[test]
fn a_stop_leaves_the_files_locals_as_they_were() {
    let source = "local text = 'kept' C_Timer.After(1, function() print(text) end) ::a:: goto a";
    assert_eq!(BenchRun::alone(&[source]).out, ["[A] kept"]);
}

#[test]
fn a_script_that_was_stopped_is_removed() {
    let source = "CreateFrame():SetScript('OnUpdate', function() while true do end end)";
    assert_stopped(source, "script ran too long");
}

#[test]
fn a_loop_of_slow_instructions_is_stopped() {
    let source = "local big = ('x'):rep(1 << 20) while true do big:upper() end";
    assert_stopped(source, "script ran too long");
}

#[test]
fn a_pattern_that_backtracks_for_ever_ends_the_run() {
    let source = "\nC_Timer.After(1, function() ('a'):rep(99):find(('a*'):rep(30) .. 'b') end)";
    let run = BenchRun::alone(&["print('before')", source]);
    assert!(run.errors[0].starts_with("error: [A] 2.lua:2: script ran too long"), "{run:?}");
    assert!(run.out == ["[A] before"] && !run.succeeded);
}

#[test]
fn runaway_memory_is_stopped() {
    for source in [
        "local all, block = {}, ('x'):rep(10000) while true do all[#all + 1] = block .. #all end",
        "local text = 'x' while true do text = text .. text end",
    ] {
        assert_stopped(source, "not enough memory");
    }
    let at_once = BenchRun::alone(&["local text = ('x'):rep(1 << 30)"]);
    assert_eq!(at_once.errors[0], "error: [A] 1.lua: not enough memory");
}

#[test]
fn memory_that_stays_full_unloads_only_that_player() {
    let hoard = "local block = ('x'):rep(10000) local function hoard() C_Timer.After(0, hoard) \
        while true do All = { All, block .. 1 } end end hoard() ";
    assert_unloaded(
        &format!("for _ = 1, 20 do C_Timer.After(1, function() {hoard} end) end"),
        "memory",
    );
}

#[test]
fn runaway_frames_timers_and_output_are_stopped() {
    assert_stopped("while true do pcall(CreateFrame) end", "more than 10000 frames");
    let split =
        "local function split() C_Timer.After(0, split) C_Timer.After(0, split) end split()";
    assert_unloaded(split, "1.lua:1: more than 10000 timers");
    let flood = BenchRun::alone(&["while true do print() end"]);
    assert_eq!(flood.errors[0], "error: [A] 1.lua:1: script printed too much");
    assert_eq!(flood.out.len(), 65_536);
}

#[test]
fn a_reload_loop_is_stopped_but_steady_reloads_are_not() {
    assert_unloaded("ReloadUI()", "1.lua:1: AddOns unloaded in a ReloadUI loop");
    let steady = BenchRun::alone(&["print() C_Timer.After(0.5, ReloadUI)"]);
    assert_eq!(steady.clean().len(), 21);
}

#[test]
fn a_yield_outside_a_coroutine_is_an_error() {
    let source = "C_Timer.After(0, function() coroutine.yield() print('on') end)";
    assert_stopped(source, "attempt to yield outside a coroutine");
}
