//! A tokenizer for XML and HTML as they are really written. It never fails, and its time is linear.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memmem};

use crate::limits::{ATTRIBUTES, TAG_NAME_BYTES};

const CDATA: &str = "<![CDATA[";

#[derive(Clone, Copy, Debug)]
pub enum Token<'a> {
    /// With its entities as written. A `<` that starts no tag is text.
    Text(&'a str),
    CData(&'a str),
    Open(Tag<'a>),
    Close(&'a str),
    /// A comment, a declaration or a processing instruction, as written.
    Other(&'a str),
}

#[derive(Clone, Copy, Debug)]
pub struct Tag<'a> {
    pub name: &'a str,
    attributes: &'a str,
    pub is_empty: bool,
}

#[derive(Clone)]
pub struct Tokens<'a> {
    text: &'a str,
    pub at: usize,
    /// Quotes were found unbalanced up to here, and are not trusted before it. So nothing is scanned over and over.
    blind_until: usize,
    /// For `]]>` and `-->`: where the last search began, and where it found one or came to the text's end.
    ends: [(usize, usize); 2],
    last_opened: &'a str,
    /// Names in XML may have any letters.
    is_xml: bool,
}

impl<'a> Tokens<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, at: 0, blind_until: 0, ends: [(0, 0); 2], last_opened: "", is_xml: false }
    }

    pub fn of_xml(text: &'a str) -> Self {
        Self { is_xml: true, ..Self::new(text) }
    }

    /// Goes back to where an earlier token began, and returns that place.
    pub fn go_back_to(&mut self, start: usize) -> usize {
        self.at = start;
        start
    }

    pub fn left(&self) -> usize {
        self.text.len() - self.at
    }

    /// The text from `start` up to the next token.
    pub fn since(&self, start: usize) -> &'a str {
        &self.text[start..self.at]
    }

    /// Takes all up to the closing tag as it stands, as HTML does for `script` and `title`.
    pub fn raw_until_close(&mut self, name: &str) -> &'a str {
        let rest = &self.text[self.at..];
        let closes = |&at: &usize| rest.get(at + 2..at + 2 + name.len()).is_some_and(|n| n.eq_ignore_ascii_case(name));
        let end = memmem::find_iter(rest.as_bytes(), "</").find(closes).unwrap_or(rest.len());
        self.at += end;
        &rest[..end]
    }

    fn next_end(&mut self, which: usize, from: usize) -> usize {
        let (searched_from, end) = self.ends[which];
        if (searched_from..=end).contains(&from) {
            return end;
        }
        let found = memmem::find(&self.text.as_bytes()[from..], ["]]>", "-->"][which].as_bytes());
        let end = found.map_or(self.text.len(), |length| from + length);
        self.ends[which] = (from, end);
        end
    }

    /// A section that never ends, or runs into the next one, ends with its element.
    fn cdata(&mut self) -> Token<'a> {
        let start = self.at + CDATA.len();
        let end = self.next_end(0, start);
        let text = &self.text[start..end];
        let unclosed =
            memmem::find(text.as_bytes(), CDATA.as_bytes()).or((end == self.text.len()).then_some(text.len()));
        let cut = unclosed.and_then(|length| text[..length].find(&format!("</{}>", self.last_opened)));
        self.at = cut.map_or((end + 3).min(self.text.len()), |length| start + length);
        Token::CData(&text[..cut.unwrap_or(text.len())])
    }

    /// Where the `>` of the tag whose attributes start at `start` is.
    fn tag_end(&mut self, start: usize) -> Option<usize> {
        let bytes = self.text.as_bytes();
        let mut at = start;
        let mut after_equals = false;
        while at >= self.blind_until {
            match bytes.get(at) {
                Some(b'>') => return Some(at),
                Some(&quote @ (b'"' | b'\'')) if after_equals => {
                    let close = memchr(quote, &bytes[at + 1..]).map(|length| at + 1 + length);
                    at = close.unwrap_or(at);
                    if !close.is_some_and(|close| ends_value(&self.text[close + 1..])) {
                        break;
                    }
                    after_equals = false;
                }
                Some(b'<') | None => break,
                Some(byte) => after_equals = *byte == b'=' || after_equals && byte.is_ascii_whitespace(),
            }
            at += 1;
        }
        self.blind_until = self.blind_until.max(at);
        memchr2(b'<', b'>', &bytes[start..]).map(|length| start + length).filter(|&end| bytes[end] == b'>')
    }

    fn markup(&mut self) -> Option<Token<'a>> {
        let start = self.at;
        let rest = &self.text[self.at..];
        if rest.starts_with(CDATA) {
            return Some(self.cdata());
        }
        if rest.starts_with("<!--") {
            let end = self.next_end(1, start + 2) + 3;
            if end > self.text.len() {
                return None;
            }
            self.at = end;
            return Some(Token::Other(self.since(start)));
        }
        let (opener, named) = match rest.as_bytes().get(1)? {
            opener @ (b'/' | b'!' | b'?') => (*opener, &rest[2..]),
            _ => (b'<', &rest[1..]),
        };
        let is_other_letter = |c: char| self.is_xml && !c.is_ascii() && c.is_alphanumeric();
        let name = &named[..named.find(|c| !is_name_char(c) && !is_other_letter(c)).unwrap_or(named.len())];
        let after = &named[name.len()..];
        let ends_name = |c: char| c.is_ascii_whitespace() || matches!(c, '/' | '>' | '?');
        let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_') && name.len() <= TAG_NAME_BYTES;
        if !is_name || !after.starts_with(ends_name) {
            return None;
        }
        let from = self.text.len() - after.len();
        let end = self.tag_end(from)?;
        self.at = end + 1;
        self.last_opened = name;
        let attributes = &self.text[from..end];
        Some(match (opener, attributes.trim_end().strip_suffix('/')) {
            (b'/', _) => Token::Close(name),
            // With a space after its slash, it is not well formed, which the slash in its attributes will show.
            (b'<', Some(_)) => Token::Open(Tag {
                name,
                attributes: attributes.strip_suffix('/').unwrap_or(attributes),
                is_empty: true,
            }),
            (b'<', None) => Token::Open(Tag { name, attributes, is_empty: false }),
            _ => Token::Other(self.since(start)),
        })
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = Token<'a>;

    fn next(&mut self) -> Option<Token<'a>> {
        let start = self.at;
        let bytes = self.text.as_bytes();
        if *bytes.get(start)? == b'<'
            && let Some(token) = self.markup()
        {
            return Some(token);
        }
        self.at = memchr(b'<', &bytes[start + 1..]).map_or(bytes.len(), |length| start + 1 + length);
        Some(Token::Text(self.since(start)))
    }
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, ':' | '_' | '-' | '.')
}

/// Whether the quote before `after` closes a value, and is not a stray one inside it.
fn ends_value(after: &str) -> bool {
    let next = after.trim_start_matches(is_name_char);
    match next.bytes().next() {
        Some(b'=') => next[1..].starts_with(['"', '\'']),
        Some(byte) => next.len() == after.len() && (byte.is_ascii_whitespace() || b"/>?".contains(&byte)),
        None => after.is_empty(),
    }
}

impl<'a> Tag<'a> {
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn attributes(&self) -> impl Iterator<Item = (&'a str, &'a str)> + use<'a> {
        attributes(self.attributes)
    }

    /// Whether any reader of XML or HTML would find the same attributes in it, and accept them.
    pub fn is_well_formed(&self) -> bool {
        let mut rest = self.attributes;
        for _ in 0..=ATTRIBUTES {
            if rest.trim_ascii().is_empty() {
                return !rest.contains('\x0c');
            }
            let Some(after) = after_well_formed_attribute(rest) else { return false };
            rest = after;
        }
        false
    }

    /// Writes it anew, with each value in quotes and perhaps `without` one attribute.
    pub fn write_well_formed(&self, without: Option<&str>, markup: &mut String) {
        markup.extend(["<", self.name]);
        for (name, value) in self.attributes() {
            let value = unescape(value);
            if !without.is_some_and(|unwanted| name.eq_ignore_ascii_case(unwanted)) && !is_reserved(name, &value) {
                markup.extend([" ", name, "=\""]);
                escape_into(markup, &value);
                markup.push('"');
            }
        }
        markup.push_str(if self.is_empty { "/>" } else { ">" });
    }

    /// The value, decoded and trimmed, unless it is missing or blank.
    pub fn get(&self, name: &str) -> Option<Cow<'a, str>> {
        let (_, value) = self.attributes().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        Some(unescape(value.trim())).filter(|value| !value.is_empty())
    }
}

/// What follows ` name="value"` at the start of the text.
fn after_well_formed_attribute(text: &str) -> Option<&str> {
    const SPACES: [char; 4] = [' ', '\t', '\r', '\n'];
    let (name, rest) = text.strip_prefix(SPACES)?.split_once('=')?;
    let name = name.trim_matches(SPACES);
    let rest = rest.trim_start_matches(SPACES);
    let quote = rest.chars().next().filter(|c| matches!(c, '"' | '\''))?;
    let (value, rest) = rest[1..].split_once(quote)?;
    let is_name = !name.is_empty() && name.chars().all(|c| is_name_char(c) || c.is_alphanumeric());
    (is_name && !value.contains('<') && has_only_xml_entities(value) && !is_reserved(name, value)).then_some(rest)
}

/// Whether an attribute declares one of the prefixes or namespaces that XML keeps for itself.
fn is_reserved(name: &str, value: &str) -> bool {
    let is_reserved_uri = || matches!(value, "http://www.w3.org/XML/1998/namespace" | "http://www.w3.org/2000/xmlns/");
    matches!(name, "xmlns:xml" | "xmlns:xmlns" | "xmlns:") || name.starts_with("xmlns") && is_reserved_uri()
}

/// Whether each `&` begins one of XML's five entities, or the number of a character.
pub fn has_only_xml_entities(text: &str) -> bool {
    memchr::memchr_iter(b'&', text.as_bytes()).all(|at| {
        let rest = &text[at + 1..];
        let Some(length) = rest.bytes().take(10).position(|byte| byte == b';') else { return false };
        let (digits, radix) = match &rest[..length] {
            "lt" | "gt" | "amp" | "quot" | "apos" => return true,
            name if name.starts_with("#x") => (&name[2..], 16),
            name if name.starts_with('#') => (&name[1..], 10),
            _ => return false,
        };
        !digits.starts_with('+')
            && u32::from_str_radix(digits, radix).ok().and_then(char::from_u32).is_some_and(|c| c != '\0')
    })
}

/// Names with their values as written, whether those are quoted or not.
pub fn attributes(mut rest: &str) -> impl Iterator<Item = (&str, &str)> {
    // A search for the quote that ends a value reads all the rest when it fails, so it fails only once.
    let mut trusts_quotes = true;
    let next = move || {
        rest = rest.trim_start_matches(|c| !is_name_char(c));
        let (name, after) = rest.split_at(rest.find(|c| !is_name_char(c)).unwrap_or(rest.len()));
        let mut value = "";
        rest = after;
        if let Some(after) = after.trim_start().strip_prefix('=').map(str::trim_start) {
            (value, rest) = match after.chars().next() {
                Some(quote @ ('"' | '\'')) => {
                    let inner = &after[1..];
                    let mut closes = inner.match_indices(quote).map(|(at, _)| at);
                    let close = if trusts_quotes { closes.find(|at| ends_value(&inner[at + 1..])) } else { None };
                    trusts_quotes = close.is_some();
                    let close = close.or_else(|| inner.find(quote));
                    inner.split_at(close.unwrap_or(inner.len()))
                }
                _ => after.split_at(after.find(char::is_whitespace).unwrap_or(after.len())),
            };
        }
        (!name.is_empty()).then_some((name, value))
    };
    std::iter::from_fn(next).take(ATTRIBUTES)
}

/// Decodes XML's and HTML's entities. An `&` that starts none, as in `?a=1&copy=2`, stays.
pub fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('&') {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    unescape_into(&mut plain, text, |_| None);
    plain.into()
}

/// As [`unescape`]. `unusual` hears the name of each entity that XML does not define, and may give its text. For a
/// bare `&` the name is empty.
pub fn unescape_into<'e>(plain: &mut String, mut text: &str, mut unusual: impl FnMut(&str) -> Option<&'e str>) {
    plain.reserve(text.len());
    while let Some(at) = memchr(b'&', text.as_bytes()) {
        plain.push_str(&text[..at]);
        text = &text[at..];
        if let Some((c, rest)) = surrogate_pair(text) {
            plain.push(c);
            text = rest;
            continue;
        }
        let length = text.bytes().skip(1).take(32).take_while(|b| b.is_ascii_alphanumeric() || *b == b'#').count();
        let Some(entity) = text.get(..length + 2).filter(|entity| length > 0 && entity.ends_with(';')) else {
            unusual("");
            plain.push('&');
            text = &text[1..];
            continue;
        };
        match &entity[1..=length] {
            "lt" => plain.push('<'),
            "gt" => plain.push('>'),
            "amp" => plain.push('&'),
            "quot" => plain.push('"'),
            "apos" => plain.push('\''),
            "#0" | "#x0" | "#00" | "#x00" => {}
            name => match if name.starts_with('#') { None } else { unusual(name) } {
                Some(value) => plain.push_str(value),
                None => plain.push_str(&htmlize::unescape_attribute(entity)),
            },
        }
        text = &text[entity.len()..];
    }
    plain.push_str(text);
}

/// Some generators write an emoji as two entities, one for each of its UTF-16 units.
fn surrogate_pair(text: &str) -> Option<(char, &str)> {
    fn unit(text: &str) -> Option<(u16, &str)> {
        let text = text.strip_prefix("&#")?;
        let number = text.get(..5)?;
        let rest = text.get(5..)?.strip_prefix(';')?;
        let unit = number.strip_prefix(['x', 'X']).map_or_else(|| number.parse(), |hex| u16::from_str_radix(hex, 16));
        Some((unit.ok()?, rest))
    }
    let (high, rest) = unit(text).filter(|(high, _)| (0xd800..0xdc00).contains(high))?;
    let (low, rest) = unit(rest)?;
    Some((char::decode_utf16([high, low]).next()?.ok()?, rest))
}

/// Appends text so that it stays text, in an element or in a double-quoted attribute.
pub fn escape_into(markup: &mut String, text: &str) {
    markup.push_str(&htmlize::escape_attribute(text));
}

/// A name without its prefix.
pub fn local(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

/// The start of `html`, within `limit` bytes. It does not end inside a tag, since half a tag would be read as text.
pub fn cut(html: &str, limit: usize) -> &str {
    if html.len() <= limit {
        return html;
    }
    let start = &html[..html.floor_char_boundary(limit)];
    match start.rsplit_once('<') {
        Some((before, tag)) if tag.starts_with(|c: char| c.is_ascii_alphabetic()) && !tag.contains('>') => before,
        _ => start,
    }
}
