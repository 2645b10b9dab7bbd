//! The address that a feed says it has moved to (`itunes:new-feed-url`), while it is being tried.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::politeness::source_backoff::retry_at;
use crate::time::{Jitter, Time};

/// A source moves once so many polls in a row have led to its new URL.
pub const POLLS_BEFORE_A_MOVE: u8 = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NewAddress {
    pub url: Url,
    /// How often in a row it has led to a valid feed.
    successes: u8,
    failures: u32,
    pub not_before: Time,
}

impl NewAddress {
    pub fn new(url: Url) -> Self {
        Self { url, successes: 0, failures: 0, not_before: Time::default() }
    }

    /// Returns whether it is time to move.
    pub fn succeeded(&mut self) -> bool {
        self.failures = 0;
        self.successes += 1;
        self.successes >= POLLS_BEFORE_A_MOVE
    }

    pub fn failed(&mut self, retry_after: Option<Duration>, now: Time, jitter: Jitter) {
        self.successes = 0;
        self.failures += 1;
        self.not_before = retry_at(self.failures, retry_after, now, jitter);
    }
}
