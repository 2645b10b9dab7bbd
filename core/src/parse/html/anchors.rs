//! Links within an entry, such as footnotes. A reader shows many entries on one page, so each has ids of its own.

use std::collections::{HashMap, HashSet};

use percent_encoding::percent_decode_str;

use super::elements::Element;
use super::place::Place;
use crate::limits::NAME_CHARS;
use crate::parse::markup::{Tag, Token, Tokens};

pub const ID_PREFIX: &str = "entry-";

/// The ids that links of the same fragment lead to, each with the id that it gets.
#[derive(Default)]
pub struct Anchors(HashMap<String, String>);

impl Anchors {
    pub fn of(html: &str, place: Place) -> Self {
        if !html.contains('#') || !html.contains("id=") && !html.contains("name=") {
            return Self::default();
        }
        let mut ids = HashSet::new();
        let mut targets = HashSet::new();
        for token in Tokens::new(html) {
            let Token::Open(tag) = token else { continue };
            if Element::named(tag.name).is_some() {
                ids.extend(written_id(&tag));
            }
            if tag.is("a") {
                targets.extend(tag.get("href").and_then(|link| target(&link, place)));
            }
        }
        let own = |id: &String| format!("{ID_PREFIX}{:08x}-{}", place.key as u32, id.replace([' ', '%'], "_"));
        Self(ids.intersection(&targets).map(|id| (id.clone(), own(id))).collect())
    }

    /// The id that the element gets, if a link leads to it.
    pub fn id_of(&self, tag: &Tag) -> Option<&String> {
        if self.0.is_empty() { None } else { self.0.get(&written_id(tag)?) }
    }

    /// What a link becomes if it leads to one of the ids.
    pub fn local_link(&self, link: &str, place: Place) -> Option<String> {
        if self.0.is_empty() { None } else { Some(format!("#{}", self.0.get(&target(link, place)?)?)) }
    }
}

fn written_id(tag: &Tag) -> Option<String> {
    let id = match tag.get("id") {
        None if tag.is("a") => tag.get("name")?,
        id => id?,
    };
    (id.len() <= NAME_CHARS).then(|| id.into_owned())
}

/// The id that a link names, if it leads into the entry's own page.
fn target(link: &str, place: Place) -> Option<String> {
    let (page, id) = link.split_once('#')?;
    let is_local = page.is_empty() || place.is_own_page(page);
    is_local.then(|| percent_decode_str(id).decode_utf8_lossy().into_owned())
}
