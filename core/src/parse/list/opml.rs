//! Reading and writing OPML.

use std::collections::BTreeMap;

use super::listed::{List, ListLimit, Listed};
use crate::limits::{CATEGORIES, NAME_CHARS, TITLE_CHARS};
use crate::model::records::{SourceRecord, Subscription};
use crate::parse::markup::{Tag, Token, Tokens, escape_into};
use crate::text;

pub fn read(text: &str, limit: ListLimit) -> Result<List, String> {
    let mut list = List::new(limit);
    let name = |tag: &Tag, limit| text::line(&tag.get("text").or_else(|| tag.get("title"))?, limit);
    let mut tokens = Tokens::new(text);
    let mut line = 1;
    let mut counted = 0;
    // Each open outline: a folder's name, or nothing for a feed.
    let mut open = Vec::<Option<String>>::new();
    // How many outlines are open from one that is commented out.
    let mut in_comment = 0;
    while let (start, Some(token)) = (tokens.at, tokens.next()) {
        match token {
            Token::Open(tag) if tag.is("outline") && (in_comment > 0 || is_comment(&tag)) => {
                in_comment += usize::from(!tag.is_empty)
            }
            Token::Close(name) if name.eq_ignore_ascii_case("outline") && in_comment > 0 => in_comment -= 1,
            Token::Open(tag) if tag.is("outline") => {
                line += text[counted..start].matches('\n').count();
                counted = start;
                let is_feed =
                    tag.get("type").is_some_and(|kind| ["rss", "atom"].iter().any(|k| kind.eq_ignore_ascii_case(k)));
                let url = tag.get("xmlUrl").or_else(|| is_feed.then(|| tag.get("url").unwrap_or_default()));
                if let Some(url) = &url {
                    let folders = open.iter().take(CATEGORIES).flatten().cloned();
                    let tags = folders.chain(categories(&tag)).take(CATEGORIES).collect();
                    let title = name(&tag, TITLE_CHARS);
                    list.push(line, Listed { url: url.replace(' ', "%20"), title, tags, ..Listed::default() })?;
                }
                if !tag.is_empty {
                    open.push(if url.is_none() { name(&tag, NAME_CHARS) } else { None });
                }
            }
            // What is left of an outline that was cut off is no URL, and is reported as such.
            Token::Text(cut) if cut.starts_with("<outline") => {
                line += text[counted..start].matches('\n').count();
                counted = start;
                list.push(line, Listed { url: cut.into(), ..Listed::default() })?;
            }
            Token::Close(name) if name.eq_ignore_ascii_case("outline") => {
                open.pop();
            }
            _ => {}
        }
    }
    Ok(list)
}

fn is_comment(outline: &Tag) -> bool {
    outline.get("isComment").is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// The `category` attribute lists paths like `/News/Local,Science`, of which each part is a tag.
fn categories(outline: &Tag) -> Vec<String> {
    let paths = outline.get("category").unwrap_or_default();
    paths.split([',', '/']).filter_map(|name| text::line(name, NAME_CHARS)).take(CATEGORIES).collect()
}

/// OPML in which a source's tags are nested folders, so that it imports back the same. Private sources are left out.
#[derive(Default)]
pub struct Opml(BTreeMap<Vec<String>, String>);

impl Opml {
    /// With a subscription, the title and the tags are its ref's, and not the operator's.
    pub fn add(&mut self, mut source: SourceRecord, subscription: Option<Subscription>) {
        if source.private {
            return;
        }
        if let Some(subscription) = subscription {
            source.label = subscription.title;
            source.tags = subscription.tags;
        }
        let depth = source.tags.len();
        let out = self.0.entry(source.tags).or_default();
        out.extend([&"  ".repeat(depth + 2), "<outline type=\"rss\""]);
        let title = Some(source.label.or(source.title).unwrap_or_default());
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
