//! Which entries are copies of one article.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use url::Url;

use super::ids::{ArticleKey, EntryId};
use crate::text::digest_of_all;
use crate::time::Time;
use crate::urls;

/// What names an entry's article.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Article {
    /// Its own link does.
    #[default]
    AtLink,
    /// The key of the canonical link on its page.
    Canonical(u64),
    /// It is one of several posts at its link, and this digest tells it from the others.
    Post(u64),
    /// It comes from a private source, and is no other entry's copy.
    Private,
}

impl Article {
    /// For one of several posts on the page with this key. `title` is a digest.
    pub fn post(page: u64, title: u64, date: Option<Time>) -> Self {
        let seconds = date.unwrap_or_default().secs() as u64;
        Self::Post(digest_of_all([page, title, seconds]))
    }

    pub fn key(self, entry: EntryId, link: Option<&Url>) -> ArticleKey {
        let hash = match (self, link) {
            (Self::Canonical(key) | Self::Post(key), _) => key,
            (Self::AtLink, Some(link)) if !urls::is_home_page(link) => urls::page_key(link),
            _ => entry.digest(),
        };
        ArticleKey { hash }
    }
}

/// Returns the entry that a listing shows for each article: the one with the greatest merit, and of equals the first seen.
/// Each copy is given as its article's hash, its id, its merit and when it was first seen.
pub fn fullest_copies(copies: impl Iterator<Item = (u64, EntryId, i64, Time)>) -> HashSet<EntryId> {
    let mut best = HashMap::new();
    for (article, id, merit, first_seen) in copies {
        let claim = (merit, Reverse((first_seen, id)));
        best.entry(article).and_modify(|best| *best = claim.max(*best)).or_insert(claim);
    }
    best.into_values().map(|(_, Reverse((_, id)))| id).collect()
}
