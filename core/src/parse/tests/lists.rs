use super::read_list;
use crate::model::ids::SourceId;
use crate::parse::list::Opml;
use crate::sources::source::Source;

fn listed(file: impl AsRef<[u8]>) -> Vec<(usize, String, String)> {
    let lines = read_list(file.as_ref()).unwrap().lines;
    lines.into_iter().map(|(line, listed)| (line, listed.url, listed.tags.join("/"))).collect()
}

/// Each source as `URL|title|tags`, and then the notes.
fn shown(file: &str) -> Vec<String> {
    let list = read_list(file.as_bytes()).unwrap();
    let lines = list
        .lines
        .into_iter()
        .map(|(_, it)| format!("{}|{}|{}", it.url, it.title.unwrap_or_default(), it.tags.join("+")));
    lines.chain(list.notes.into_iter().map(|note| note.split(',').next().unwrap().to_owned())).collect()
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
    assert!(read_list(b"<rss><channel/></rss>").unwrap_err().contains("<rss>"));
    assert!(read_list(b"PK\x03\x04\0\0").unwrap_err().contains("not a text file"));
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
        source.choices.tags = tags.split_terminator('/').map(String::from).collect();
        opml.add(source.record(), None);
    }
    let found = listed(opml.finish());
    assert_eq!(found.iter().map(|(_, url, tags)| (url.as_str(), tags.as_str())).collect::<Vec<_>>(), sources);
}

#[test]
fn a_table_reads_the_same_in_the_many_ways_that_spreadsheets_save_it() {
    let rows = [
        ["Folder", "Feed URL", "Website", "Title"],
        ["Haber", "http://a.test/rss?t=x,y", "http://a.test/", "Şans; \"1\""],
        ["", "b.test/feed", "http://b.test/", "B.test"],
    ];
    for separator in [",", ";", "\t"] {
        for quotes_all in [false, true] {
            let cell = |cell: &&str| match quotes_all || cell.contains(separator) || cell.contains('"') {
                true => format!("\"{}\"", cell.replace('"', "\"\"")),
                false => cell.to_string(),
            };
            let table: String =
                rows.iter().map(|row| Vec::from_iter(row.iter().map(cell)).join(separator) + "\r\n").collect();
            let blank = separator.repeat(3);
            for above in [
                String::new(),
                "\u{feff}".into(),
                format!("sep={separator}\n"),
                format!("Feeds{blank}\n{blank}\n"),
                "My feeds, 2024\n\n".into(),
            ] {
                let file = format!("{above}{table}{blank}\r\n");
                assert_eq!(
                    shown(&file),
                    [
                        "http://a.test/rss?t=x,y|Şans; \"1\"|Haber",
                        "b.test/feed|B.test|",
                        "the column \"Website\" is ignored"
                    ],
                    "{file}"
                );
            }
        }
    }
}

#[test]
fn a_table_without_a_header_gives_only_its_urls() {
    for file in [
        "http://a.test/;Alpha;News\nhttp://b.test/;Beta;News",
        "http://a.test/;Alpha;News\nhttp://b.test/",
        "http://a.test/,alpha\nhttp://b.test/,beta",
        "Alpha one,http://a.test/\nBeta, http://b.test/",
        "Ort;Notiz\nhttp://a.test/;Alpha, the first\nhttp://b.test/;Beta, the second",
        "#1 blog,http://a.test/\n# a note\nThe <body> blog,http://b.test/",
        "URL\n\"http://a.test/\"\nhttp://b.test/",
    ] {
        assert_eq!(shown(file)[..2], ["http://a.test/||", "http://b.test/||"], "{file}");
    }
}

#[test]
fn a_file_that_can_be_read_in_two_ways_is_read_in_the_likelier_and_says_which() {
    assert_eq!(shown("http://a.test/;Alpha;News"), ["http://a.test/||", "read as a table"]);
    assert_eq!(shown("http://a.test/;jsessionid=1"), ["http://a.test/;jsessionid=1||", "read as a list"]);
    assert_eq!(
        shown("http://a.test/?t=x,y\nhttp://b.test/?t=1,2"),
        ["http://a.test/?t=x,y||", "http://b.test/?t=1,2||", "read as a list"]
    );
    assert_eq!(
        shown("http://a.test/0,1,2\nhttp://b.test/0,1"),
        ["http://a.test/0,1,2||", "http://b.test/0,1||", "read as a list"]
    );
    assert_eq!(shown("http://a.test/A,B/rss\nhttp://b.test/C,D/rss")[2], "read as a list");
    assert_eq!(
        shown("http://a.test/?feed=rss;A\nhttp://b.test/"),
        ["http://a.test/?feed=rss||", "http://b.test/||", "read as a table"]
    );
    assert_eq!(shown("http://a.test/?t=x,y\nhttp://b.test/"), ["http://a.test/?t=x,y||", "http://b.test/||"]);
}

#[test]
fn the_feeds_column_is_told_from_the_sites_by_its_name() {
    for header in ["URL,Podcast RSS", "Feed website,Feed URL", "Feed image,URL", "htmlUrl,xmlUrl"] {
        let file = format!("{header},Notes\nhttp://a.test/,http://a.test/feed,\"See\nhttp://c.test/\"");
        assert_eq!(listed(&file), [(2, "http://a.test/feed".into(), String::new())], "{header}");
    }
}

#[test]
fn youtubes_and_newsboats_files_work() {
    let youtube = "Kanal Kimliği,Kanal URL'si,Kanal Başlığı\nUC1,http://www.youtube.com/channel/UC1,Vapur\n\n";
    assert_eq!(shown(youtube)[0], "http://www.youtube.com/channel/UC1|Vapur|");
    assert_eq!(shown("http://a.test/ \"A\"\nhttp://b.test/?t=x,y"), ["http://a.test/||A", "http://b.test/?t=x,y||"]);
    let newsboat = "http://a.test/ \"~A, #1\" \"Tech, etc.\" ! # mine\nhttp://b.test/ blogs\nhttp://c.test/my feed.xml";
    assert_eq!(
        shown(newsboat),
        ["http://a.test/|A, #1|Tech, etc.", "http://b.test/||blogs", "http://c.test/my feed.xml||"]
    );
}

#[test]
fn a_table_that_cannot_be_read_for_sure_is_refused_with_the_cause() {
    for (file, words) in [
        (&b"http://a.test/,http://a.test/feed,A a"[..], "columns 1 and 2 both hold URLs"),
        (b"url,title\n\nhttp://a.test/?t=x,y,A", "line 3 has more cells"),
        (b"url,title\nhttp://a.test/,\"A\nhttp://b.test/,B", "line 2 opens a quote"),
        (b"url;folder\nhttp://a.test/;\xdeans", "line 2 is not in UTF-8"),
    ] {
        let error = read_list(file).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn one_limit_holds_for_a_list_in_any_format() {
    let formats = [
        ("", "http://a.test/\n"),
        ("title;url\n", "A title;http://a.test/\n"),
        ("<opml><body>", "<outline xmlUrl='http://a.test/'/>"),
    ];
    for (start, source) in formats {
        let file = |count: usize| read_list((start.to_owned() + &source.repeat(count)).as_bytes());
        assert_eq!(file(10_000).unwrap().lines.len(), 10_000);
        assert!(file(10_001).unwrap_err().contains("more than 10000 sources"));
    }
}

#[test]
fn a_list_cannot_grow_past_its_limit_through_folders_tags_or_cells() {
    let folders = format!("<outline text='{}'>", "a".repeat(190)).repeat(50);
    let opml = format!("<opml><body>{folders}{}", "<outline xmlUrl='x'/>".repeat(9000));
    assert!(read_list(opml.as_bytes()).unwrap_err().contains("more than 16MB"));
    assert!(read_list(",".repeat(3_000_000).as_bytes()).unwrap_err().contains("cells"));
    let tagged = format!("http://a.test/ {}", "tag ".repeat(1000));
    assert_eq!(read_list(tagged.as_bytes()).unwrap().lines[0].1.tags.len(), 50);
}
