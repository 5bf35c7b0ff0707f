//! The decoder behind `archext decode`, as a library for its benchmark and its fuzz target.

mod decode;

pub use decode::decode;
