//! Where a fragment of HTML belongs.

use url::Url;

#[derive(Clone, Copy)]
pub struct Place<'a> {
    /// What its relative links count from.
    pub base: &'a Url,
    /// The entry's own page.
    pub page: Option<&'a Url>,
    /// Tells the entry's ids from those of other entries.
    pub key: u64,
}
