#![no_main]

mod source;

libfuzzer_sys::fuzz_target!(|body: &[u8]| source::read("<urlset>", body));
