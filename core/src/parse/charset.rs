//! Which encoding a document names. Nothing is guessed: without a name it is UTF-8.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::markup::{Token, Tokens, attributes};
use crate::config::Charset;
use crate::http::Head;

/// How far into a document its declaration is looked for.
const DECLARATION_WITHIN: usize = 16 * 1024;

pub struct Decoded<'a> {
    pub text: Cow<'a, str>,
    /// Whether some bytes did not belong to the encoding.
    pub has_bad_bytes: bool,
    /// Whether the header and the declaration disagree, and that makes a difference.
    pub has_two_labels: bool,
}

/// A BOM wins, then the operator's `setting`, then the Content-Type, then the document's own declaration.
pub fn decode<'a>(setting: Option<Charset>, head: &Head, bytes: &'a [u8]) -> Decoded<'a> {
    let in_header = head.text("content-type").and_then(in_content_type);
    let in_document = declared(bytes);
    let encoding = setting.map(|setting| setting.0).or(in_header).or(in_document).unwrap_or(UTF_8);
    let (text, _, has_bad_bytes) = encoding.decode(bytes);
    let is_settled = setting.is_some() || Encoding::for_bom(bytes).is_some();
    let labels_differ = in_header.zip(in_document).is_some_and(|(one, other)| one != other);
    Decoded { text, has_bad_bytes, has_two_labels: labels_differ && !is_settled && !bytes.is_ascii() }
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
    // Making text of the whole start is costly, and the first tag mostly says it.
    let first_tag = start.iter().take(DECLARATION_WITHIN).position(|byte| *byte == b'>').map_or(0, |end| end + 1);
    named_in(&start[..first_tag]).or_else(|| named_in(&start[..start.len().min(DECLARATION_WITHIN)]))
}

fn named_in(start: &[u8]) -> Option<&'static Encoding> {
    let start = String::from_utf8_lossy(start);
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
