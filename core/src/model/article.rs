//! Which entries are copies of one article.

use serde::{Deserialize, Serialize};
use url::Url;

use super::ids::{ArticleKey, EntryId};
use crate::text::digest;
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
        Self::Post(digest([page, title, seconds].map(u64::to_le_bytes).concat()))
    }

    pub fn key(self, entry: EntryId, link: Option<&Url>) -> ArticleKey {
        let hash = match (self, link) {
            (Self::Canonical(key) | Self::Post(key), _) => key,
            (Self::AtLink, Some(link)) if !urls::is_home_page(link) => urls::page_key(link),
            _ => digest(entry.to_string()),
        };
        ArticleKey { hash }
    }
}
