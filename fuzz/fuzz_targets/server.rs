#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    archext_fuzz::targets::server::run(data);
});
