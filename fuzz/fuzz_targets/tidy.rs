#![no_main]

mod source;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    for (start, end) in [
        ("", ""),
        ("<rss>", "</rss>"),
        ("<rss><item>", "</item></rss>"),
        ("<feed>", "</feed>"),
        ("<feed><entry>", "</entry></feed>"),
        (r#"{"title":"a","items":[{"#, "}]}"),
    ] {
        source::read(start, &[body, end.as_bytes()].concat());
    }
});
