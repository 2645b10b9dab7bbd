use crate::model::ids::SourceId;
use crate::parse::list::{self, Opml};
use crate::sources::source::Source;

fn listed(file: impl AsRef<[u8]>) -> Vec<(usize, String, String)> {
    let mut found = Vec::new();
    list::read(file.as_ref(), |line, listed| found.push((line, listed.url, listed.tags.join("/")))).unwrap();
    found
}

#[test]
fn lists_read_the_same_however_they_were_saved() {
    let opml = "<opml><body>\n<outline TEXT='Spor & Şans'><outline title=\"A < b\">\n\
                <outline XMLURL=\"http://a.test/?a=1&b=2\"></outline></outline></outline>\n<outline text=\"a \"b\" c\" xmlurl='b.test'/></body></opml>";
    let plain = "# benim akışlarım\n\n  http://a.test/?a=1&b=2  # ilk\nb.test\n";
    for (text, tags) in [(opml, "Spor & Şans/A < b"), (plain, "")] {
        let wide: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for file in [
            text.into(),
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
            text.replace('\n', "\r").into(),
            wide,
        ] {
            let file: Vec<u8> = file;
            assert_eq!(
                listed(file),
                [(3, "http://a.test/?a=1&b=2".into(), tags.into()), (4, "b.test".into(), "".into())]
            );
        }
    }
}

#[test]
fn a_file_that_is_no_list_is_refused_whole() {
    assert!(list::read(b"<rss><channel/></rss>", |_, _| {}).unwrap_err().contains("<rss>"));
    assert!(list::read(b"PK\x03\x04\0\0", |_, _| {}).unwrap_err().contains("not a text file"));
}

#[test]
fn exported_opml_imports_back_the_same() {
    let sources = [
        ("http://a.test/", ""),
        ("http://b.test/?a&b", "<Haber>"),
        ("http://c.test/", "<Haber>/\"İç\""),
        ("http://d.test/", "Z"),
    ];
    let mut opml = Opml::default();
    for (url, tags) in sources {
        let mut source = Source::new(SourceId::default(), url.parse().unwrap(), None, Default::default());
        source.tags = tags.split_terminator('/').map(String::from).collect();
        opml.add(source.record());
    }
    let found = listed(opml.finish());
    assert_eq!(found.iter().map(|(_, url, tags)| (url.as_str(), tags.as_str())).collect::<Vec<_>>(), sources);
}
