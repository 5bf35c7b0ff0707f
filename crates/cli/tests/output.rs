//! The rules for output, which every subcommand follows.

mod common;

use std::process::{Command, Stdio};

use common::{archext, Scratch, Server};

/// The writing end of a pipe whose reader has gone.
fn closed_pipe() -> Stdio {
    let mut reader = archext();
    reader.arg("--version").stdin(Stdio::piped()).stdout(Stdio::null());
    let mut reader = reader.spawn().unwrap();
    let pipe = reader.stdin.take().unwrap();
    reader.wait().unwrap();
    pipe.into()
}

fn command(arguments: &[&str]) -> Command {
    let mut command = archext();
    command.args(arguments).stdin(Stdio::null());
    command
}

#[test]
fn a_closed_output_ends_a_command_quietly() {
    let (server, folder) = (Server::start(&[]), Scratch::new());
    let (port, addon) = (server.login.port().to_string(), folder.write("a.lua", "print(1)"));
    let capture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/captures/login.txt");
    let commands: [&[&str]; 5] = [
        &["--help"],
        &["sim"],
        &["login", "--port", &port],
        &["decode", capture],
        &["addon", &addon],
    ];
    for arguments in commands {
        let output = command(arguments).stdout(closed_pipe()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{arguments:?}: {output:?}");
    }
    let broken = folder.write("b.lua", "print(1) error('oops')");
    let output = command(&["addon", &broken]).stdout(closed_pipe()).output().unwrap();
    assert_eq!(output.status.code(), Some(1), "an AddOn's error still counts");
}

#[test]
fn a_closed_standard_error_changes_no_exit_code() {
    let (server, folder) = (Server::start(&[]), Scratch::new());
    let (port, addon) = (server.login.port().to_string(), folder.write("a.lua", ""));
    let cases: [(&[&str], _); 4] = [
        (&["login", "--port", &port, "--tables", "missing"], 0),
        (&["addon", &addon, "--tables", "missing"], 0),
        (&["decode"], 1),
        (&["nonsense"], 2),
    ];
    for (arguments, code) in cases {
        let output = command(arguments).stderr(closed_pipe()).output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{arguments:?}");
    }
}

#[test]
fn every_error_is_one_line_that_names_the_cause() {
    let cases: [(&[&str], _, _); 8] = [
        (&[], "sim, serve, login, decode, addon", 2),
        (&["serv"], "'serve'", 2),
        (&["sim", "both"], "addon, lang", 2),
        (&["addon"], "<PATH>", 2),
        (&["decode", "--show-payload"], "'--show-payloads'", 2),
        (&["addon", "a.lua", "--seconds"], "a value is required", 2),
        (&["addon", "a.lua", "--seconds", "soon"], "number of seconds", 2),
        (&["decode", "two\nlines"], "two\\nlines", 1),
    ];
    for (arguments, cause, code) in cases {
        let output = command(arguments).output().unwrap();
        let error = String::from_utf8(output.stderr).unwrap();
        assert!(error.starts_with("error: ") && error.contains(cause), "{error}");
        assert!(error.lines().count() == 1 && !error.contains("Usage"), "{error}");
        assert_eq!((output.status.code(), output.stdout.len()), (Some(code), 0));
    }
}
