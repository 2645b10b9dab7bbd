//! What a source knows of its subscribers. Their subscriptions are rows of their own, since there may be very many.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::limits::{CATEGORIES, NAME_CHARS};
use crate::text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Subscribers {
    /// Whether it was subscribed to without a ref.
    pub has_operator: bool,
    pub subscriptions: usize,
    pub last_number: u64,
    /// The digest of the ref that made the source, in whose turn its first poll goes. The operator's is 0.
    #[serde(default)]
    pub first_ref: u64,
}

impl Subscribers {
    pub fn count(&self) -> usize {
        self.subscriptions + usize::from(self.has_operator)
    }
}

/// A change to the title and the tags that someone gives a source.
#[derive(Clone, Debug, Default)]
pub struct Naming {
    /// An empty one takes the title away.
    pub title: Option<String>,
    pub tags: Vec<String>,
    pub dropped_tags: Vec<String>,
}

impl Naming {
    pub fn apply(&self, title: &mut Option<String>, tags: &mut Vec<String>) {
        if let Some(new) = &self.title {
            *title = text::line(new, crate::limits::TITLE_CHARS);
        }
        let clean = |tag: &String| text::line(tag, NAME_CHARS);
        // Filters find a tag in any case, and so does this.
        let dropped: HashSet<String> = self.dropped_tags.iter().filter_map(clean).map(|tag| text::fold(&tag)).collect();
        tags.retain(|tag| !dropped.contains(&text::fold(tag)));
        for tag in self.tags.iter().filter_map(clean) {
            if tags.len() < CATEGORIES && !tags.contains(&tag) {
                tags.push(tag);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tag_is_dropped_in_any_case() {
        let mut tags = vec!["News".to_owned(), "İzmir".to_owned(), "Sport".to_owned()];
        Naming { dropped_tags: vec!["news".into(), "izmir".into()], ..Naming::default() }.apply(&mut None, &mut tags);
        assert_eq!(tags, ["Sport"]);
    }
}
