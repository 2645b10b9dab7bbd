//! Plain text that is safe to store and show.

use std::borrow::Cow;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use xxhash_rust::xxh3::xxh3_64;

/// Whether a character could steer a terminal or reorder the text around it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{ffff}')
}

/// Whether a character may be part of a robots.txt product token.
pub(crate) fn is_token_char(c: char) -> bool {
    c.is_ascii_alphabetic() || c == '-' || c == '_'
}

/// The character that is meant by a C1 control. Text from Windows that was taken for Latin-1 has these in place of its
/// quotes and dashes.
pub(crate) fn as_meant(c: char) -> char {
    let Ok(byte @ 0x80..=0x9f) = u8::try_from(c) else { return c };
    encoding_rs::WINDOWS_1252.decode_without_bom_handling(&[byte]).0.chars().next().unwrap_or(c)
}

/// One line of at most `limit` characters, or nothing if it is blank. A cut falls between words and ends in `…`.
pub fn line(text: &str, limit: usize) -> Option<String> {
    if is_plain_line(text.trim_ascii(), limit) {
        return Some(text.trim_ascii().to_owned());
    }
    let mut line = String::with_capacity(text.len().min(limit * 2));
    let mut count = 0;
    let mut space = false;
    for c in text.chars().map(as_meant) {
        if c.is_whitespace() {
            space = count > 0;
        } else if !is_unsafe(c) {
            count += 1 + usize::from(space);
            if count > limit {
                line.pop();
                let word_end = line.rfind(' ').filter(|&at| at > line.len() / 2);
                line.truncate(word_end.unwrap_or(line.len()));
                line.push('…');
                break;
            }
            if std::mem::take(&mut space) {
                line.push(' ');
            }
            line.push(c);
        }
    }
    (!line.is_empty()).then_some(line)
}

/// Whether text is a line as it stands, by a test on its bytes that is quick and errs only towards no.
fn is_plain_line(text: &str, limit: usize) -> bool {
    // Every odd space and unsafe character beyond ASCII begins with one of these bytes.
    let is_doubtful =
        |byte: u8| (byte < b' ') | (byte == 0x7f) | (byte == 0xc2) | (0xe1..=0xe3).contains(&byte) | (byte == 0xef);
    (1..=limit).contains(&text.len())
        && !text.bytes().fold(false, |found, byte| found | is_doubtful(byte))
        && !text.contains("  ")
}

/// Lower case in which the four letters I, İ, ı and i are one, so that Turkish matches in any case.
pub fn fold(text: &str) -> String {
    text.chars().flat_map(folded).collect()
}

pub(crate) fn folded(letter: char) -> impl Iterator<Item = char> {
    if matches!(letter, 'İ' | 'ı') { 'i' } else { letter }.to_lowercase()
}

/// As [`fold`], and without accents, so that `cig` matches `Çığ`.
pub fn fold_accents(text: &str) -> String {
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        fold(text).nfd().filter(|c| !is_combining_mark(*c)).collect()
    }
}

/// With each accent joined to its letter, however it was typed.
pub fn composed(text: &str) -> Cow<'_, str> {
    if unicode_normalization::is_nfc(text) { text.into() } else { text.nfc().collect::<String>().into() }
}

/// Whether one of the tags is this one, in any letter case.
pub fn has_tag(tags: &[String], wanted: &str) -> bool {
    tags.iter().any(|tag| fold(tag) == fold(wanted))
}

/// A language as a BCP 47 tag in its usual case, like `fr-CA` for `fr_ca`. What is no such tag is left out.
pub fn language(text: &str) -> Option<String> {
    // A feed may list several, and a locale may name its encoding.
    let text = text.trim().split([',', ';', '.', ' ']).next().filter(|text| text.len() <= 35)?;
    let mut tag = String::new();
    for (place, part) in text.split(['-', '_']).enumerate() {
        let is_valid = match place {
            0 => (2..=3).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphabetic()),
            _ => (1..=8).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_alphanumeric()),
        };
        if !is_valid {
            return None;
        }
        // A region is in capitals, and a script begins with one.
        let capitals = match (place, part.len()) {
            (1.., 2) => 2,
            (1, 4) => 1,
            _ => 0,
        };
        let separator = if place == 0 { "" } else { "-" };
        tag.extend([separator, &part[..capitals].to_ascii_uppercase(), &part[capitals..].to_ascii_lowercase()]);
    }
    Some(tag)
}

/// A hash that is the same in every version, because it is stored. Never zero, which stands for "none".
pub fn digest(bytes: impl AsRef<[u8]>) -> u64 {
    xxh3_64(bytes.as_ref()).max(1)
}

/// One digest of several numbers, in their order.
pub(crate) fn digest_of_all<const N: usize>(parts: [u64; N]) -> u64 {
    digest(parts.map(u64::to_le_bytes).concat())
}

/// Like `1 poll` or `2 polls`.
pub fn counted(count: impl ToString, one: &str, several: &str) -> String {
    let count = count.to_string();
    format!("{count} {}", if count == "1" { one } else { several })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_collapsed_cleaned_and_cut_between_words() {
        assert_eq!(line(" a\n\tb\u{1b}[0m\u{202e} ", 99).unwrap(), "a b[0m");
        assert_eq!(line("söz söz söz söz", 13).unwrap(), "söz söz söz…");
        assert_eq!(line("abcdef", 6).unwrap(), "abcdef");
        assert_eq!(line("abcdefg", 6).unwrap(), "abcde…");
        assert_eq!(line(" \u{0} ", 9), None);
    }
}
