//! Standard error behind a bounded queue, so that no task ever waits for whoever reads the log.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{mem, thread};

use anyhow::Result;
use parking_lot::{Condvar, Mutex, MutexGuard};
use tracing::level_filters::LevelFilter;

const QUEUED_LINES: usize = 1024;
/// How long a flush waits for the reader to take one line, and to take all.
const PATIENCE_FOR_ONE: Duration = Duration::from_secs(1);
const PATIENCE_FOR_ALL: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub(super) struct LogSink(Arc<Shared>);

#[derive(Default)]
struct Shared {
    backlog: Mutex<Backlog>,
    queued: Condvar,
    written: Condvar,
}

#[derive(Default)]
struct Backlog {
    /// The line being written keeps its place, so that empty means all is out.
    lines: VecDeque<Vec<u8>>,
    lost: u64,
}

impl LogSink {
    /// Sends `tracing`'s events here.
    pub(super) fn install(level: LevelFilter) -> Result<Self> {
        let sink = Self::start(io::stderr())?;
        let writer = sink.clone();
        let format = tracing_subscriber::fmt().with_max_level(level).with_target(false);
        tracing::subscriber::set_global_default(
            format.with_writer(move || writer.clone()).finish(),
        )?;
        Ok(sink)
    }

    fn start(out: impl Write + Send + 'static) -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let sink = Self(Arc::clone(&shared));
        thread::Builder::new().name("log".into()).spawn(move || shared.copy_to(out))?;
        Ok(sink)
    }

    /// Waits until the queued lines are written, but not for a reader that is stuck.
    pub(super) fn flush(&self) {
        let (mut backlog, start) = (self.0.backlog.lock(), Instant::now());
        while !backlog.lines.is_empty() && start.elapsed() < PATIENCE_FOR_ALL {
            if self.0.written.wait_for(&mut backlog, PATIENCE_FOR_ONE).timed_out() {
                break;
            }
        }
    }
}

/// The formatter writes each line in one call.
impl Write for LogSink {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let mut backlog = self.0.backlog.lock();
        if backlog.lines.len() < QUEUED_LINES {
            backlog.lines.push_back(line.to_vec());
            self.0.queued.notify_one();
        } else {
            backlog.lost += 1;
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Shared {
    /// Errors are dropped: with standard error closed there is nowhere to tell of them.
    fn copy_to(&self, mut out: impl Write) {
        let mut backlog = self.backlog.lock();
        loop {
            let Some(line) = backlog.lines.front_mut().map(mem::take) else {
                self.queued.wait(&mut backlog);
                continue;
            };
            let lost = mem::take(&mut backlog.lost);
            MutexGuard::unlocked(&mut backlog, || {
                _ = out.write_all(&line);
                if lost > 0 {
                    _ = writeln!(out, "{lost} log lines were lost: the log is read too slowly");
                }
            });
            backlog.lines.pop_front();
            self.written.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Screen(Arc<Mutex<Vec<u8>>>);

    impl Write for Screen {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.lock().write(bytes)
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn flushing_a_full_queue_writes_all_of_it_and_the_count_of_the_rest() {
        let screen = Arc::<Mutex<Vec<u8>>>::default();
        let mut sink = LogSink::start(Screen(Arc::clone(&screen))).unwrap();
        let stuck = screen.lock();
        (0..QUEUED_LINES + 7).for_each(|_| sink.write_all(b"entry\n").unwrap());
        drop(stuck);
        LogSink::flush(&sink);
        let shown = String::from_utf8(screen.lock().clone()).unwrap();
        assert_eq!(shown.matches("entry\n").count(), QUEUED_LINES);
        assert!(shown.contains("\n7 log lines were lost"));
    }
}
