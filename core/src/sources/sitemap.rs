//! The **sitemaps** rule: which URLs become entries, and which children of an index are read.

use serde::{Deserialize, Serialize};
use url::Url;

use super::fingerprint::ROOT;
use crate::config::Policy;
use crate::http::Validators;
use crate::time::Time;

const CHILDREN_PER_POLL: usize = 10;

/// The oldest date that counts as recent, by the wall clock.
pub fn window_start(last_good_poll: Option<Time>, policy: &Policy, wall: Time) -> Time {
    (wall - policy.sitemap_window.0).min(last_good_poll.unwrap_or(wall))
}

/// Whether a URL that is not an entry yet becomes one. An undated one must have appeared since an earlier reading.
pub fn admits(date: Option<Time>, window_start: Time, appeared: bool) -> bool {
    date.map_or(appeared, |date| date >= window_start)
}

/// A child of an index that changed within the window, or has no date.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Child {
    pub url: Url,
    pub modified: Option<Time>,
    /// Whether its undated URLs are the archive: it was there before we came, and has not been read yet.
    pub is_archive: bool,
    pub validators: Validators,
    pub is_queued: bool,
    pub last_asked: Time,
    /// Where its window starts at the latest: its last good reading, or the window in which it was found.
    pub covered_until: Time,
    pub failures: u32,
    pub not_before: Time,
    /// Why its last turn gave nothing.
    pub error: Option<String>,
    /// The key of the index that lists it.
    #[serde(default)]
    pub parent: u64,
    /// How many indexes stand between it and the source's own.
    #[serde(default)]
    pub depth: u8,
    /// What is wrong with its last document, so that some of it gave nothing.
    #[serde(default)]
    pub fault: Option<String>,
}

impl Child {
    pub fn new(url: Url, modified: Option<Time>, is_archive: bool, window_start: Time) -> Self {
        Self {
            url,
            modified,
            is_archive,
            validators: Validators::default(),
            is_queued: false,
            last_asked: Time::default(),
            covered_until: window_start,
            failures: 0,
            not_before: Time::default(),
            error: None,
            parent: ROOT,
            depth: 0,
            fault: None,
        }
    }

    /// Whether it changed within the window, or since it was last read.
    pub fn is_recent(&self, window_start: Time) -> bool {
        self.modified.is_none_or(|date| date >= window_start.min(self.covered_until))
    }
}

/// The children to read next in the poll that began at `polled_at`: the least recently read first, and of those the
/// newest.
pub fn children_to_read(children: &mut Vec<Child>, polled_at: Time, now: Time) {
    let has_its_turn = |child: &Child| child.is_queued || child.last_asked > polled_at;
    let turns_taken = children.iter().filter(|child| has_its_turn(child)).count();
    children.retain(|child| !has_its_turn(child) && child.not_before <= now);
    children.sort_by_key(|child| (child.last_asked, std::cmp::Reverse(child.modified)));
    children.truncate(CHILDREN_PER_POLL.saturating_sub(turns_taken));
}
