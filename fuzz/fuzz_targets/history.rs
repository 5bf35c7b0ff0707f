#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| drop(archext_fuzz::targets::history::run(data)));
