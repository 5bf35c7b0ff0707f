//! The driver against ArchCore's design, over TCP on loopback.
//!
//! ```text
//! cargo bench -p archext-net --bench tcp -- [CASE]...
//! ```
//!
//! Each server runs in a process of its own on the first core, and the load on the second. The
//! ratio is of the two servers' processor times for a delivery, the system's share included.

mod baseline;
mod driver;
mod game;
mod load;

use std::io::{BufRead, BufReader, Write};
use std::net::SocketAddr;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;
use std::{env, fs, io, thread};

use load::{Crowd, Traffic};

const SPAN: Duration = Duration::from_secs(5);

struct Case {
    name: &'static str,
    players: usize,
    crowd: usize,
    traffic: Traffic,
    /// For each player. At 0, each sends one packet, and all at the same moment.
    per_second: f64,
    threads: usize,
}

const fn case(
    name: &'static str,
    players: usize,
    crowd: usize,
    traffic: Traffic,
    per_second: f64,
) -> Case {
    Case { name, players, crowd, traffic, per_second, threads: 1 }
}

const CASES: [Case; 9] = [
    case("quiet", 200, 10, Traffic::Say, 1.0),
    case("town", 1000, 50, Traffic::Say, 2.0),
    case("siege", 400, 200, Traffic::Say, 2.0),
    case("moves", 1000, 50, Traffic::Move { may_wait: true }, 2.0),
    case("urgent-moves", 1000, 50, Traffic::Move { may_wait: false }, 2.0),
    case("whispers", 2000, 50, Traffic::Whisper, 5.0),
    case("large-world", 10_000, 50, Traffic::Say, 0.2),
    Case { threads: 2, ..case("two-threads", 1000, 50, Traffic::Say, 2.0) },
    case("burst", 4000, 4000, Traffic::Say, 0.0),
];

fn main() -> io::Result<()> {
    rlimit::increase_nofile_limit(1 << 15)?;
    let arguments: Vec<_> = env::args().skip(1).collect();
    if let [flag, design, threads] = &arguments[..] {
        if flag == "--serve" {
            return serve(design, threads.parse().expect("a number of threads"));
        }
    }
    // `cargo test --all-targets` runs this too, without the flag.
    if !arguments.iter().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let wanted: Vec<_> = arguments.iter().filter(|name| !name.starts_with('-')).collect();
    for case in CASES
        .iter()
        .filter(|case| wanted.is_empty() || wanted.iter().any(|name| *name == case.name))
    {
        let Case { name, players, crowd, per_second, .. } = case;
        println!("{name}: {players} players in crowds of {crowd}, {per_second} a second each");
        let ours = measure(case, "driver")?;
        // With no backpressure, the baseline would need gigabytes for a burst.
        if *per_second > 0.0 {
            let theirs = measure(case, "baseline")?;
            let [login, delivery] = [0, 1].map(|i| theirs[i] / ours[i]);
            println!("  ratio: {delivery:.2} for a delivery, {login:.2} for a login");
        }
    }
    Ok(())
}

/// Gives the server's microseconds for a login, and for a delivery.
fn measure(case: &Case, design: &str) -> io::Result<[f64; 2]> {
    let mut server = Server::start(design, case.threads)?;
    let (address, at_start) = (server.address, server.usage()?);
    let run = move || {
        pin_to(1);
        let mut crowd = Crowd::log_in(address, case.players, case.crowd)?;
        let idle = server.usage()?;
        let delays = crowd.talk(case.traffic, case.per_second, SPAN)?;
        Ok::<_, io::Error>((idle, delays, server.usage()?))
    };
    let (idle, delays, at_end) =
        thread::scope(|scope| scope.spawn(run).join()).expect("no panic")?;

    let login = (idle.micros - at_start.micros) / case.players as f64;
    let delivery = (at_end.micros - idle.micros) / delays.len() as f64;
    let [median, p99] =
        [0.5, 0.99].map(|quantile| delays.value_at_quantile(quantile) as f64 / 1000.0);
    println!(
        "  {design:8} {delivery:.2} µs a delivery ({} of them, none lost), delay {median:.1} ms and \
         {p99:.1} ms at the 99th percentile, {login:.0} µs a login, {:.0} MiB idle and {:.0} at most",
        delays.len(),
        idle.peak_mib,
        at_end.peak_mib,
    );
    Ok([login, delivery])
}

fn pin_to(core: usize) {
    let cores = core_affinity::get_core_ids().unwrap_or_default();
    assert!(
        cores.get(core).is_some_and(|&core| core_affinity::set_for_current(core)),
        "it needs two cores"
    );
}

/// The server's process. It prints its address, and then its usage for each line of input.
fn serve(design: &str, threads: usize) -> io::Result<()> {
    // Two threads have to share the second core with the load.
    if threads == 1 {
        pin_to(0);
    }
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let _context = runtime.enter();
    let address = if design == "driver" { driver::start()? } else { baseline::start()? };
    println!("{address}");
    for _ in io::stdin().lines() {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
        println!(
            "{} {}",
            cpu_time::ProcessTime::now().as_duration().as_micros(),
            peak.unwrap_or("NaN")
        );
    }
    Ok(())
}

struct Server {
    address: SocketAddr,
    process: Child,
    output: BufReader<ChildStdout>,
}

struct Usage {
    micros: f64,
    peak_mib: f64,
}

impl Server {
    fn start(design: &str, threads: usize) -> io::Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args(["--serve", design, &threads.to_string()]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (mut output, mut line) =
            (BufReader::new(process.stdout.take().expect("piped")), String::new());
        output.read_line(&mut line)?;
        Ok(Self { address: line.trim().parse().map_err(io::Error::other)?, process, output })
    }

    fn usage(&mut self) -> io::Result<Usage> {
        writeln!(self.process.stdin.as_mut().expect("piped"))?;
        let mut line = String::new();
        self.output.read_line(&mut line)?;
        let mut numbers = line.split_whitespace().map(|number| number.parse().unwrap_or(f64::NAN));
        let mut next = || numbers.next().ok_or(io::ErrorKind::UnexpectedEof);
        Ok(Usage { micros: next()?, peak_mib: next()? / 1024.0 })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
