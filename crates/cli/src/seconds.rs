//! Flags that take a number of seconds.

use std::time::Duration;

pub(crate) fn from_zero(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    span.ok_or("give a finite number of seconds, from 0 up")
}

pub(crate) fn above_zero(text: &str) -> Result<Duration, &'static str> {
    let span = from_zero(text).ok().filter(|span| !span.is_zero());
    span.ok_or("give a finite number of seconds above 0")
}
