//! Telling apart the different posts that one source has at one link.

use foldhash::{HashMap, HashSet};

use crate::model::article::Article;
use crate::model::identity::Keys;
use crate::parse::ParsedItem;

/// The links at which a source has more than one post.
pub struct SharedLinks {
    /// The pages at which one document has items with different titles or dates.
    pages: HashSet<u64>,
    /// The links of stored entries. A new item at one of them is the next post there.
    stored: HashSet<u64>,
}

impl SharedLinks {
    pub fn of(items: &[ParsedItem], stored: impl Iterator<Item = Keys>) -> Self {
        let mut first_post = HashMap::default();
        let mut pages = HashSet::default();
        for item in items.iter().filter(|item| item.page != 0) {
            let post = (item.keys.title, item.keys.date);
            if *first_post.entry(item.page).or_insert(post) != post {
                pages.insert(item.page);
            }
        }
        Self { pages, stored: stored.map(|keys| keys.link).filter(|link| *link != 0).collect() }
    }

    /// For an item of a public source that is no known entry.
    pub fn article_of(&self, item: &ParsedItem) -> Article {
        if self.pages.contains(&item.page) || self.stored.contains(&item.keys.link) {
            Article::post(item.page, item.keys.title, item.keys.date)
        } else {
            Article::AtLink
        }
    }
}
