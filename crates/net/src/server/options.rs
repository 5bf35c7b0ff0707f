use std::time::Duration;

/// The driver's settings. Start from `Options::default()` and change what you need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// How long a busy server lets a message to a crowd wait for others to the same client. Zero
    /// turns waiting off. Default: 50 ms.
    pub max_wait: Duration,
    /// How many packets a second that may wait make the server busy. Below that, none waits.
    /// Default: 10,000.
    pub busy_rate: u32,
    /// How many connections there may be. At this number, or when the process has no descriptor
    /// left, the oldest connection that has neither authenticated nor entered the world makes way.
    /// Default: 16,384.
    pub max_connections: usize,
    /// How much memory output may take in all while its sockets are full, besides the
    /// [reserve](archext::server::Config::reserve). Past a sixteenth of it, the server
    /// [saves memory](archext::server::Writer::set_frugal). Past all of it, connections are closed,
    /// starting with the large backlog whose socket has been full the longest. Default: 128 MiB.
    pub max_waiting_output: usize,
    /// How long a socket may take none of its output before it is closed. The system frees room in
    /// steps that can be over a minute apart for a client that reads 2 KB a second. Default: 120 s.
    pub stall_timeout: Duration,
    /// The size that a [`Listener`](super::Listener) asks for its sockets' send buffers. Left alone,
    /// the system buffers megabytes, which hides a stall and makes a slow reader look like one.
    /// Default: 128 KiB.
    pub send_buffer: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            max_wait: Duration::from_millis(50),
            busy_rate: 10_000,
            max_connections: 16_384,
            max_waiting_output: 128 << 20,
            stall_timeout: Duration::from_secs(120),
            send_buffer: 128 << 10,
        }
    }
}
