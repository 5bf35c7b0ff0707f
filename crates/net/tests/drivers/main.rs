//! Both drivers. The server's tests run in memory on tokio's paused clock, which moves only while
//! every task waits, so their times are exact. The others use loopback, and wait for what must come.

mod client;
mod crowds;
mod ends;
mod handles;
mod hosts;
mod limits;
mod loopback;
mod rig;
mod stream;
mod waiting;
