#![no_main]

use kibar_core::http::wire::{self, Bodies};

libfuzzer_sys::fuzz_target!(|received: &[u8]| {
    if let Ok(Some(tidied)) = wire::tidy(&[b"HTTP/1.1 ", received].concat(), Bodies::OfSuccesses) {
        assert!(matches!(wire::tidy(&tidied.bytes, Bodies::OfSuccesses), Ok(Some(_))));
    }
});
