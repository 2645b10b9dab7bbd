#![no_main]

use kibar_core::http::wire;

libfuzzer_sys::fuzz_target!(|received: &[u8]| {
    if let Ok(Some(tidied)) = wire::tidy(&[b"HTTP/1.1 ", received].concat()) {
        assert!(matches!(wire::tidy(&tidied), Ok(Some(_))));
    }
});
