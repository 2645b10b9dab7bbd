//! Article pages: which are read, what they give, and when a failed one is tried again.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::config::{Pages, Policy};
use crate::limits::SHORT_SUMMARY_CHARS;
use crate::model::article::Article;
use crate::model::entry::{EntryFields, Origin, StoredEntry};
use crate::model::job::Outcome;
use crate::model::page::PageFacts;
use crate::model::records::{Author, SourceKind};
use crate::model::rule::{Rule, Wait};
use crate::politeness::host::backoff::LONGEST_PAUSE;
use crate::time::{DoublingWait, HOUR, Jitter, MINUTE, Time, days};
use crate::{text, urls};

/// The **page-permanent** rule.
pub const FAILURE_REMEMBERED: Duration = days(30);
const PAGE_RETRY: DoublingWait = DoublingWait { first: Duration::from_secs(30), cap: MINUTE.saturating_mul(2) };
const PAGE_REST: Duration = HOUR;
const QUICK_RETRIES: u8 = 3;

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
    /// Whether the page seems to have none of the tags that we read. Any page has a title.
    pub fn is_bare(&self) -> bool {
        !self.is_withheld && self.description.is_none() && self.image.is_none() && self.author.is_none()
    }

    /// The **no-full-text** rule, for a page that puts its article in its description.
    pub fn shortened(mut self, policy: &Policy) -> Self {
        if !policy.store_content {
            self.description = self.description.and_then(|text| text::line(&text, SHORT_SUMMARY_CHARS));
        }
        self
    }

    /// Fills what the item left empty, and returns whether that changed anything.
    pub fn fill(&self, entry: &mut StoredEntry, wanted: Wanted, wall: Time) -> bool {
        let before = entry.fields.clone();
        let article_before = entry.article;
        if let (Article::AtLink, Some(key)) = (entry.article, self.canonical_key())
            && key != entry.article_key().hash
        {
            entry.article = Article::Canonical(key);
        }
        let fields = Arc::make_mut(&mut entry.fields);
        fields.image = fields.image.take().or_else(|| self.image.clone());
        if wanted == Wanted::Everything {
            fields.title = fields.title.take().or_else(|| self.title.clone());
            fields.summary = fields.summary.take().or_else(|| self.description.clone());
            let names_person = self.author.as_deref().is_some_and(|name| !Author::is_desk(name));
            if self.author.is_some() && fields.author.is_none()
                || names_person && entry.origins.author == Origin::StandIn
            {
                fields.author.clone_from(&self.author);
                fields.authors.clone_from(&self.authors);
                entry.origins.author = Origin::Page;
            }
            if let Some(section) = self.section.as_ref().filter(|_| fields.categories.is_empty()) {
                fields.categories.push(section.clone());
                entry.origins.categories = Origin::Page;
            }
            let published = self.published.filter(|date| *date <= wall);
            if published.is_some() && (fields.published.is_none() || entry.origins.published == Origin::StandIn) {
                fields.published = published;
                entry.origins.published = Origin::Page;
            }
        }
        entry.fields != before || entry.article != article_before
    }

    fn canonical_key(&self) -> Option<u64> {
        Some(urls::page_key(&self.canonical.as_ref()?.parse().ok()?))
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
