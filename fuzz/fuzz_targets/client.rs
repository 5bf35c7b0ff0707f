#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    archext_fuzz::targets::client::run(data);
});
