//! Where a fragment of HTML belongs.

use url::Url;

use crate::urls;

#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// What its relative links count from.
    pub base: &'a Url,
    /// The key of the entry's own page.
    pub page: Option<u64>,
    /// Tells the entry's ids from those of other entries.
    pub key: u64,
}

impl Place<'_> {
    /// Whether a link leads to the entry's own page.
    pub fn is_own_page(&self, link: &str) -> bool {
        self.page.is_some() && urls::resolve(self.base, link).map(|url| urls::page_key(&url)) == self.page
    }
}
