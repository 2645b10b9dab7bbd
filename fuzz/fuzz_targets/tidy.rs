#![no_main]

mod source;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for start in ["", "<rss><item>", "<feed><entry>"] {
        source::read(start, &[body, b"</item></rss>"].concat());
    }
});
