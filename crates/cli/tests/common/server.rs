use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use super::{archext, PATIENCE};

/// A running `archext serve`, killed when it is dropped.
pub struct Server {
    pub login: SocketAddr,
    pub world: SocketAddr,
    pub process: Child,
    /// `None` until the log is first asked for.
    lines: Option<Receiver<String>>,
    log: Vec<String>,
}

impl Server {
    pub const ON_FREE_PORTS: [&str; 5] = ["serve", "--login-port", "0", "--world-port", "0"];

    pub fn start(flags: &[&str]) -> Self {
        Self::try_start(flags).unwrap()
    }

    /// The error is what the server printed in place of listening.
    pub fn try_start(flags: &[&str]) -> Result<Self, String> {
        Self::try_spawn(archext().args(Self::ON_FREE_PORTS).args(flags))
    }

    /// Runs a command that becomes the server, and waits until it listens.
    pub fn spawn(command: &mut Command) -> Self {
        Self::try_spawn(command).unwrap()
    }

    fn try_spawn(command: &mut Command) -> Result<Self, String> {
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        let ports = line.trim_end().strip_prefix("listening login=");
        let Some((login, world)) = ports.and_then(|ports| ports.split_once(" world=")) else {
            _ = process.kill();
            let errors = process.wait_with_output().unwrap().stderr;
            return Err(line + &String::from_utf8_lossy(&errors));
        };
        let (login, world) = (login.parse().unwrap(), world.parse().unwrap());
        Ok(Self { login, world, process, lines: None, log: Vec::new() })
    }

    /// The first line of the log that holds `text`, once there is one.
    pub fn wait_for_log(&mut self, text: &str) -> String {
        loop {
            if let Some(line) = self.log.iter().find(|line| line.contains(text)) {
                return line.clone();
            }
            assert!(self.read_log_line(), "{text:?} is not in the log: {:#?}", self.log);
        }
    }

    /// Kills the server, and gives all that it had logged.
    pub fn stop(mut self) -> String {
        _ = self.process.kill();
        while self.read_log_line() {}
        self.log.join("\n")
    }

    fn read_log_line(&mut self) -> bool {
        let lines = self.lines.get_or_insert_with(|| {
            let log = BufReader::new(self.process.stderr.take().unwrap());
            let (sender, lines) = mpsc::channel();
            thread::spawn(move || log.lines().try_for_each(|line| sender.send(line.unwrap())));
            lines
        });
        lines.recv_timeout(PATIENCE).map(|line| self.log.push(line)).is_ok()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// The one line with which `archext serve` refuses to start.
#[track_caller]
pub fn refusal(arguments: &[&str]) -> String {
    let mut command = archext();
    command.args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut process = command.spawn().unwrap();
    let mut line = String::new();
    BufReader::new(process.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
    if !line.is_empty() {
        _ = process.kill();
    }
    let output = process.wait_with_output().unwrap();
    assert!(line.is_empty() && !output.status.success(), "{arguments:?} gave {line:?}");
    let errors = String::from_utf8(output.stderr).unwrap();
    assert_eq!(errors.lines().count(), 1, "{errors}");
    errors
}
