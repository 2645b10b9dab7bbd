//! Article pages: which are read, what they give, and when a failed one is tried again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::{Pages, Policy};
use crate::limits::SHORT_SUMMARY_CHARS;
use crate::model::entry::EntryFields;
use crate::model::job::Outcome;
use crate::model::records::SourceKind;
use crate::model::rule::{Rule, Wait};
use crate::politeness::host::backoff::LONGEST_PAUSE;
use crate::text;
use crate::time::{HOUR, Jitter, Ladder, MINUTE, Time, days};

/// The **page-permanent** rule.
pub const FAILURE_REMEMBERED: Duration = days(30);
const PAGE_RETRY: Ladder = Ladder { first: Duration::from_secs(30), cap: MINUTE.saturating_mul(2) };
const PAGE_REST: Duration = HOUR;
const QUICK_RETRIES: u8 = 3;

/// What a page says about itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PageFacts {
    pub title: Option<String>,
    pub description: Option<String>,
    pub image: Option<String>,
    pub author: Option<String>,
}

/// What an entry wants from its page.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Wanted {
    Image,
    Everything,
}

/// The **page-fields** rule: whether a new entry's page is read, and for what.
pub fn wanted(entry: &EntryFields, kind: SourceKind, pages: Pages) -> Option<Wanted> {
    match pages {
        Pages::Never => None,
        Pages::New => Some(Wanted::Everything),
        Pages::MissingImage if kind == SourceKind::Sitemap && entry.title.is_none() => Some(Wanted::Everything),
        Pages::MissingImage => entry.image.is_none().then_some(Wanted::Image),
    }
}

impl PageFacts {
    /// The **no-full-text** rule, for a page that puts its article in its description.
    pub fn shortened(mut self, policy: &Policy) -> Self {
        if !policy.store_content {
            self.description = self.description.and_then(|text| text::line(&text, SHORT_SUMMARY_CHARS));
        }
        self
    }

    /// Fills what the source left empty, and returns whether that changed anything.
    pub fn fill(&self, entry: &mut EntryFields, wanted: Wanted) -> bool {
        let fields = [
            (&mut entry.image, &self.image),
            (&mut entry.title, &self.title),
            (&mut entry.summary, &self.description),
            (&mut entry.author, &self.author),
        ];
        let mut has_changed = false;
        for (field, found) in fields.into_iter().take(if wanted == Wanted::Image { 1 } else { 4 }) {
            if field.is_none() && found.is_some() {
                field.clone_from(found);
                has_changed = true;
            }
        }
        has_changed
    }
}

/// The attempts that a page has had.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempts {
    failed: u8,
    rested: bool,
}

impl Attempts {
    /// The rules **page-transient** and **page-refused**, after a failure that may pass. `None` gives up.
    pub fn retry(&mut self, refused: bool, retry_after: Option<Duration>, now: Time, jitter: Jitter) -> Option<Wait> {
        if self.rested {
            return None;
        }
        self.failed += 1;
        let step = PAGE_RETRY.step(self.failed.into());
        self.rested = self.failed > QUICK_RETRIES || retry_after.is_some_and(|asked| asked > step);
        let (wait, rule) = match (self.rested, refused) {
            (false, _) => (step, Rule::PageTransient),
            (true, false) => (PAGE_REST, Rule::PageTransient),
            (true, true) => (retry_after.unwrap_or(LONGEST_PAUSE).min(LONGEST_PAUSE), Rule::PageRefused),
        };
        Some(Wait::new(now + jitter.stretch(wait), rule))
    }
}

/// Whether a page's failure may pass. Any other is **page-permanent**.
pub fn may_pass(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Answered(response) => matches!(response.head.status, 408 | 429 | 500..),
        Outcome::Failed(failure) => failure.is_network(),
        Outcome::Denied(_) | Outcome::Postponed(_) => false,
    }
}
