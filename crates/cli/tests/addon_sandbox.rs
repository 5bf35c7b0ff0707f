//! `archext addon` keeps AddOns from the machine, and ends the run for one that runs away.

mod common;

use common::BenchRun;

/// Runs `source`, which must end the run at its first line.
#[track_caller]
fn assert_ends_the_run(source: &str, timeout: &str, cause: &str) -> BenchRun {
    let files = [source, "C_Timer.After(10, function() print('still here') end)"];
    let run = BenchRun::new(&files, &["--player", "A", "--script-timeout", timeout]);
    let is_named = |error: &str| error.starts_with("error: [A] 1.lua") && error.contains(cause);
    assert!(matches!(&run.errors[..], [error] if is_named(error)), "{source}: {:?}", run.errors);
    assert!(!run.succeeded && !run.out.contains(&"[A] still here".into()), "{source}");
    run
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
fn an_endless_loop_ends_the_run_with_a_traceback_wherever_it_is() {
    for source in [
        "while true do pcall(loop) end",
        "while true do xpcall(error, loop) end",
        "while true do coroutine.resume(coroutine.create(loop)) end",
        "while true do pcall(table.sort, { 1, 2 }, loop) end",
        "do local it <close> = setmetatable({}, { __close = loop }) end",
        "CreateFrame():SetScript('OnUpdate', loop)",
    ] {
        let source = format!("local function loop() while true do end end {source}");
        let run = assert_ends_the_run(&source, "0.1", ":1: script ran for over 0.1 s");
        assert!(run.calls[0].starts_with("    at 1.lua:1"), "{run:?}");
    }
}

#[test]
fn so_does_one_that_lua_cannot_interrupt() {
    for source in [
        "C_Timer.After(1, function() ('a'):rep(99):find(('a*'):rep(30) .. 'b') end)",
        "Kept = setmetatable({}, { __gc = function() while true do end end }) ReloadUI()",
    ] {
        let run = BenchRun::new(&[source], &["--player", "A", "--script-timeout", "0.1"]);
        assert!(run.errors[0].starts_with("error: [A] 1.lua"), "{run:?}");
        assert!(run.errors[0].contains("script ran for over") && !run.succeeded, "{run:?}");
    }
}

#[test]
fn long_work_in_one_frame_is_not_stopped() {
    let source = "local sum = 0 for index = 1, 20000000 do sum = sum + index end print(sum)";
    assert_eq!(BenchRun::alone(&[source]).clean(), ["[A] 200000010000000"]);
}

#[test]
fn runaway_memory_or_output_ends_the_run() {
    let doubling = "local text = 'x' while true do text = text .. text end";
    assert_ends_the_run(doubling, "60", "not enough memory");
    let hoard = "local block = ('x'):rep(1e5) C_Timer.NewTicker(0, function() \
        for _ = 1, 100 do All = { All, block .. 1 } end end)";
    assert_ends_the_run(hoard, "60", "not enough memory");
    let flood = "while true do pcall(print, ('x'):rep(4032)) end";
    assert_eq!(assert_ends_the_run(flood, "60", ":1: script printed too much").out.len(), 4096);
}

#[test]
fn an_error_in_a_finaliser_is_reported() {
    let source = "setmetatable({}, { __gc = function() error('late') end }) collectgarbage()";
    let run = BenchRun::alone(&[source]);
    assert!(run.errors[0].contains("1.lua:1: late") && !run.succeeded, "{run:?}");
}

#[test]
fn a_reload_loop_unloads_that_player_but_steady_reloads_go_on() {
    let source = "if UnitName('player') == 'Alice' then ReloadUI() end
        C_Timer.After(10, function() print('still here') end)";
    let run = BenchRun::new(&[source], &[]);
    assert_eq!(run.errors[0], "error: [Alice] 1.lua:1: AddOns unloaded in a ReloadUI loop");
    assert!(run.out == ["[Bob] still here"] && !run.succeeded, "{run:?}");
    let steady = BenchRun::alone(&["print() C_Timer.After(0.5, ReloadUI)"]);
    assert!(steady.succeeded && steady.out.len() == 21, "{steady:?}");
}
