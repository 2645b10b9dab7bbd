//! Which encoding a document names. Nothing is guessed: without a name it is UTF-8.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::markup::{Token, Tokens, attributes};

/// How far into a document its declaration is looked for.
const DECLARATION_WITHIN: usize = 16 * 1024;

/// The encoding that the Content-Type names, or else the document's own declaration.
fn encoding(content_type: Option<&str>, start: &[u8]) -> &'static Encoding {
    content_type.and_then(in_content_type).or_else(|| declared(start)).unwrap_or(UTF_8)
}

/// The text, in which a BOM wins over any label, and whether some bytes did not belong to the encoding.
pub fn decode<'a>(content_type: Option<&str>, bytes: &'a [u8]) -> (Cow<'a, str>, bool) {
    let (text, _, malformed) = encoding(content_type, bytes).decode(bytes);
    (text, malformed)
}

fn in_content_type(value: &str) -> Option<&'static Encoding> {
    let (_, label) = attributes(value).find(|(name, _)| name.eq_ignore_ascii_case("charset"))?;
    Encoding::for_label_no_replacement(label.split([';', ',']).next()?.as_bytes())
}

fn declared(start: &[u8]) -> Option<&'static Encoding> {
    // XML's appendix F: this is how a declaration in UTF-16 begins.
    match start {
        [b'<', 0, b'?', 0, ..] => return Some(UTF_16LE),
        [0, b'<', 0, b'?', ..] => return Some(UTF_16BE),
        _ => {}
    }
    let start = String::from_utf8_lossy(&start[..start.len().min(DECLARATION_WITHIN)]);
    let label = |label: &str| Encoding::for_label_no_replacement(label.as_bytes());
    for token in Tokens::new(&start) {
        let named = match token {
            Token::Other(text) if text.starts_with("<?xml") => {
                attributes(text).find(|(name, _)| *name == "encoding").and_then(|(_, value)| label(value))
            }
            Token::Open(tag) if tag.is("meta") => match tag.get("charset") {
                Some(value) => label(&value),
                None => tag.get("http-equiv").and(tag.get("content")).and_then(|value| in_content_type(&value)),
            },
            Token::Open(tag) if tag.is("rss") || tag.is("feed") || tag.is("channel") => break,
            _ => None,
        };
        // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
        if let Some(named) = named {
            return Some(named.output_encoding());
        }
    }
    None
}
