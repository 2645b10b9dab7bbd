#![no_main]

use kibar_core::politeness::robots::Robots;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    Robots::parse(file, "a").deciding(&"http://a.test/a/%C5%9F*b?c=$".parse().unwrap());
});
