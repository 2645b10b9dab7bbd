//! What tidying notes on the side, because feed-rs drops or misreads it.

use std::collections::BTreeSet;

use url::Url;

use crate::parse::document::Repair;
use crate::politeness::cadence::Hints;
use crate::sources::tombstone::Tombstone;

pub const TOO_MUCH_GROWTH: &str = "its links or entities make it many times its size";

/// A document that feed-rs reads whole, and the notes on it.
#[derive(Default)]
pub struct Tidied {
    pub text: String,
    pub format: String,
    pub feed: Notes,
    /// One for each item of `text`, in order.
    pub items: Vec<Notes>,
    pub hints: Hints,
    pub hub: Option<String>,
    pub topic: Option<String>,
    pub new_address: Option<String>,
    pub tombstones: Vec<Tombstone>,
    pub repairs: BTreeSet<Repair>,
}

#[derive(Default)]
pub struct Notes {
    pub base: Option<Url>,
    pub content_base: Option<Url>,
    pub language: Option<String>,
    /// A link that counts if there is no other: a permalink guid, or `rdf:about`.
    pub permalink: Option<String>,
    /// Media RSS images with their widths.
    pub media_images: Vec<(u32, String)>,
    pub itunes_image: Option<String>,
    pub seconds: Option<u64>,
}

/// A name without the e-mail address that RSS wraps around it, on which feed-rs may also panic.
pub fn author_name(text: &str) -> Option<String> {
    let is_address =
        |word: &str| word.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'));
    let text = crate::text::line(text, crate::limits::NAME_CHARS)?;
    if !text.split(' ').any(is_address) {
        return Some(text);
    }
    let words = text
        .split([' ', '<', '>', '(', ')', '[', ']', '（', '）'])
        .filter(|word| !word.is_empty() && !is_address(word));
    let name = words.collect::<Vec<_>>().join(" ");
    crate::text::line(name.trim_matches([' ', '"', ',', '-']), crate::limits::NAME_CHARS)
}
