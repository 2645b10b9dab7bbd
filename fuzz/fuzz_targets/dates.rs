#![no_main]

use kibar_core::parse::dates;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Some(date) = dates::parse(text, "Europe/Istanbul".parse().unwrap()) {
        assert_eq!(dates::parse(&date.to_string(), kibar_core::config::Zone::UTC), Some(date));
    }
});
