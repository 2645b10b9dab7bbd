//! Lists of sources: OPML, tables, and one URL a line.

mod columns;
mod lines;
mod listed;
mod opml;
mod table;

pub use listed::{List, ListLimit, Listed};
pub use opml::Opml;
use table::Reading;

use super::charset::{self, Decoded};
use super::markup::{Token, Tokens};
use crate::http::Head;

pub fn read(file: &[u8], limit: ListLimit) -> Result<List, String> {
    let Decoded { text, has_bad_bytes, .. } = charset::decode(None, &Head::default(), file);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let first_tag = Tokens::new(&text).find(|token| !matches!(token, Token::Other(_) | Token::Text(_)));
    let is_markup = text.trim_start().starts_with('<');
    let mut list = match first_tag {
        _ if text.contains('\0') => return Err("it is not a text file; save a spreadsheet as CSV UTF-8".into()),
        Some(Token::Open(tag)) if tag.is("opml") || is_markup && (tag.is("body") || tag.is("outline")) => {
            opml::read(&text, limit)?
        }
        Some(Token::Open(tag)) if is_markup => {
            return Err(format!("it is a <{}> document, not OPML, a table or a list of URLs", tag.name));
        }
        _ => {
            return refuse_garbled(match table::read(&text, limit)? {
                Reading::Table(list) => list,
                Reading::NoTable(notes) => {
                    let mut list = lines::read(&text, limit)?;
                    list.notes = notes;
                    list
                }
            });
        }
    };
    if has_bad_bytes {
        list.notes.push("some of its bytes do not belong to its encoding, and are read as \u{fffd}".into());
    }
    Ok(list)
}

/// Plain text names no encoding, and none is guessed.
fn refuse_garbled(list: List) -> Result<List, String> {
    let is_garbled = |listed: &Listed| {
        listed.tags.iter().chain(&listed.title).chain([&listed.url]).any(|text| text.contains('\u{fffd}'))
    };
    match list.lines.iter().find(|(_, listed)| is_garbled(listed)) {
        Some((line, _)) => {
            Err(format!("line {line} is not in UTF-8; save the file as UTF-8 (in Excel, \"CSV UTF-8\")"))
        }
        None => Ok(list),
    }
}
