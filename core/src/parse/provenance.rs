//! Where a body came from, and how it is to be read.

use url::Url;

use crate::config::{Charset, Config, Zone};
use crate::http::{Head, body};
use crate::model::identity::KnownItem;

/// Rises when the parsers begin to make other entries of the same bytes.
pub const READER_VERSION: u8 = 2;

#[derive(Clone, Copy)]
pub struct Provenance<'a> {
    pub url: &'a Url,
    pub zone: Zone,
    pub charset: Option<Charset>,
    pub max_feed_size: usize,
    /// Is told how many items a feed has, and gives those that need not be read if they are written as before.
    pub known_items: &'a dyn Fn(usize) -> Vec<KnownItem>,
}

impl<'a> Provenance<'a> {
    /// With this, every item is read.
    pub fn new(url: &'a Url, config: &Config) -> Self {
        Self {
            url,
            zone: config.policy_for(url).zone,
            charset: config.charset_for(url),
            max_feed_size: config.network.max_feed_size.0 as usize,
            known_items: &|_| Vec::new(),
        }
    }

    /// Equal for two responses that would read the same, by this version and with these settings.
    pub fn digest(&self, head: &Head, raw: &[u8]) -> u64 {
        let settings = format!("{READER_VERSION} {:?} {:?}", self.zone, self.charset);
        body::digest(head, raw) ^ crate::text::digest(settings)
    }
}
