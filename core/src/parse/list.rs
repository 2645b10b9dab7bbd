//! Subscription lists: OPML, and plain lists of URLs.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::charset;
use super::markup::{Tag, Token, Tokens, escape_into};
use crate::limits::{CATEGORIES, NAME_CHARS, TITLE_CHARS};
use crate::model::records::SourceRecord;
use crate::text;

/// One subscription, with its URL as it was written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Listed {
    pub url: String,
    #[serde(default)]
    pub title: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
}

/// Gives each subscription of a file to `found`, with the number of its line.
pub fn read(file: &[u8], mut found: impl FnMut(usize, Listed)) -> Result<(), String> {
    let text = charset::decode(None, file).0.replace("\r\n", "\n").replace('\r', "\n");
    let first_tag = Tokens::new(&text).find(|token| !matches!(token, Token::Other(_) | Token::Text(_)));
    match first_tag {
        _ if text.contains('\0') => return Err("it is not a text file".into()),
        Some(Token::Open(tag)) if ["opml", "body", "outline"].iter().any(|name| tag.is(name)) => opml(&text, found),
        Some(Token::Open(tag)) if text.trim_start().starts_with('<') => {
            return Err(format!("it is a <{}> document, not OPML or a list of URLs", tag.name));
        }
        _ => {
            for (number, line) in (1..).zip(text.lines()) {
                let line = line.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
                let comment =
                    line.match_indices('#').find(|(at, _)| *at == 0 || line[..*at].ends_with(char::is_whitespace));
                let url = line[..comment.map_or(line.len(), |(at, _)| at)].trim_end();
                // A row from a spreadsheet has its URL in one of its cells.
                let cells: Vec<_> = url.split('\t').filter(|cell| cell.contains("://")).collect();
                for url in if cells.is_empty() { vec![url] } else { cells }.into_iter().filter(|url| !url.is_empty()) {
                    found(number, Listed { url: url.into(), ..Listed::default() });
                }
            }
        }
    }
    Ok(())
}

fn opml(text: &str, mut found: impl FnMut(usize, Listed)) {
    let name = |tag: &Tag, limit| text::line(&tag.get("text").or_else(|| tag.get("title"))?, limit);
    let mut tokens = Tokens::new(text);
    let mut line = 1;
    let mut counted = 0;
    // Each open outline: a folder's name, or nothing for a feed.
    let mut open = Vec::<Option<String>>::new();
    while let (start, Some(token)) = (tokens.at, tokens.next()) {
        match token {
            Token::Open(tag) if tag.is("outline") => {
                line += text[counted..start].matches('\n').count();
                counted = start;
                let is_feed =
                    tag.get("type").is_some_and(|kind| ["rss", "atom"].iter().any(|k| kind.eq_ignore_ascii_case(k)));
                let url = tag.get("xmlUrl").or_else(|| is_feed.then(|| tag.get("url").unwrap_or_default()));
                if let Some(url) = &url {
                    let tags = open.iter().take(CATEGORIES).flatten().cloned().collect();
                    found(line, Listed { url: url.replace(' ', "%20"), title: name(&tag, TITLE_CHARS), tags });
                }
                if !tag.is_empty {
                    open.push(name(&tag, NAME_CHARS).filter(|_| url.is_none()));
                }
            }
            // What is left of an outline that was cut off is no URL, and is reported as such.
            Token::Text(cut) if cut.starts_with("<outline") => {
                line += text[counted..start].matches('\n').count();
                counted = start;
                found(line, Listed { url: cut.into(), ..Listed::default() });
            }
            Token::Close(name) if name.eq_ignore_ascii_case("outline") => {
                open.pop();
            }
            _ => {}
        }
    }
}

/// OPML in which a source's tags are nested folders, so that it imports back the same. Private sources are left out.
#[derive(Default)]
pub struct Opml(BTreeMap<Vec<String>, String>);

impl Opml {
    pub fn add(&mut self, source: SourceRecord) {
        if source.private {
            return;
        }
        let depth = source.tags.len();
        let out = self.0.entry(source.tags).or_default();
        out.extend([&"  ".repeat(depth + 2), "<outline type=\"rss\""]);
        let title = Some(source.title.unwrap_or_default());
        for (name, value) in [("text", title), ("xmlUrl", Some(source.url)), ("htmlUrl", source.site_url)] {
            if let Some(value) = value {
                out.extend([" ", name, "=\""]);
                escape_into(out, &value);
                out.push('"');
            }
        }
        out.push_str("/>\n");
    }

    pub fn finish(self) -> String {
        let mut out = String::from("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<opml version=\"2.0\">\n");
        out.push_str("  <head><title>Kibar subscriptions</title></head>\n  <body>\n");
        let mut open = Vec::new();
        for (folders, outlines) in self.0.into_iter().chain([Default::default()]) {
            while !folders.starts_with(&open) {
                out.extend([&"  ".repeat(open.len() + 1), "</outline>\n"]);
                open.pop();
            }
            for folder in folders.into_iter().skip(open.len()) {
                out.extend([&"  ".repeat(open.len() + 2), "<outline text=\""]);
                escape_into(&mut out, &folder);
                out.push_str("\">\n");
                open.push(folder);
            }
            out.push_str(&outlines);
        }
        out + "  </body>\n</opml>\n"
    }
}
