//! Standard error behind a bounded queue, so that no task ever waits for whoever reads the log.

use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use tracing::level_filters::LevelFilter;

const QUEUED_LINES: usize = 1024;
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);

enum Entry {
    Line(Vec<u8>),
    /// Dropped when its turn comes, which tells that all before it was written.
    Marker(mpsc::Sender<()>),
}

#[derive(Clone)]
pub(super) struct LogSink {
    queue: SyncSender<Entry>,
    lost: Arc<AtomicU64>,
}

impl LogSink {
    /// Sends `tracing`'s events here.
    pub(super) fn install(level: LevelFilter) -> Result<Self> {
        let (queue, entries) = mpsc::sync_channel(QUEUED_LINES);
        let sink = Self { queue, lost: Arc::default() };
        let (writer, lost) = (sink.clone(), Arc::clone(&sink.lost));
        thread::Builder::new().name("log".into()).spawn(move || copy_out(entries, &lost))?;
        let format = tracing_subscriber::fmt().with_max_level(level).with_target(false);
        tracing::subscriber::set_global_default(
            format.with_writer(move || writer.clone()).finish(),
        )?;
        Ok(sink)
    }

    /// Waits until the queued lines are written, but not for a reader that is stuck.
    pub(super) fn flush(&self) {
        let (marker, reached) = mpsc::channel();
        if self.queue.try_send(Entry::Marker(marker)).is_ok() {
            _ = reached.recv_timeout(FLUSH_PATIENCE);
        }
    }
}

/// The formatter writes each line in one call.
impl Write for LogSink {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.queue.try_send(Entry::Line(line.to_vec())).is_err() {
            self.lost.fetch_add(1, Relaxed);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Errors are dropped: with standard error closed there is nowhere to tell of them.
fn copy_out(entries: Receiver<Entry>, lost: &AtomicU64) {
    for entry in entries {
        match entry {
            Entry::Line(line) => _ = io::stderr().write_all(&line),
            Entry::Marker(marker) => drop(marker),
        }
        if let lost @ 1.. = lost.swap(0, Relaxed) {
            _ = writeln!(io::stderr(), "{lost} log lines were lost: the log is read too slowly");
        }
    }
}
