//! Article pages: which are read, what they give, and when a failed one is tried again.

use std::collections::HashSet;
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
    /// Everything, in place of what the page gave before.
    Again,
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
        let before = entry.clone();
        if wanted == Wanted::Again {
            self.make_room_in(entry);
        }
        if let (Article::AtLink, Some(canonical)) = (entry.article, self.canonical_link())
            && urls::page_key(&canonical) != entry.article_key().hash
        {
            entry.article = Article::Canonical(urls::page_key(&canonical));
            if let Some(link) = entry.link() {
                entry.lister.note_canonical(&link, &canonical);
            }
        }
        entry.refuses_ai = self.refuses_ai;
        entry.stated_genre = self.genre;
        let fields = Arc::make_mut(&mut entry.fields);
        fill_field(&mut fields.image, &mut entry.origins.image, &self.image);
        if wanted != Wanted::Image {
            fill_field(&mut fields.title, &mut entry.origins.title, &self.title);
            fill_field(&mut fields.summary, &mut entry.origins.summary, &self.description);
            let names_person = self.author.as_deref().is_some_and(|name| !Author::is_desk(name));
            if self.author.is_some() && fields.author.is_none()
                || names_person && entry.origins.author == Origin::StandIn
            {
                fields.author.clone_from(&self.author);
                fields.authors.clone_from(&self.authors);
                entry.origins.author = Origin::Page;
            }
            if let Some(section) = &self.section
                && fields.categories.is_empty()
            {
                fields.categories.push(section.clone());
                entry.origins.categories = Origin::Page;
            }
            let published = self.published.filter(|date| *date <= wall);
            if published.is_some() && (fields.published.is_none() || entry.origins.published == Origin::StandIn) {
                fields.published = published;
                entry.origins.published = Origin::Page;
            }
        }
        *entry != before
    }

    /// Empties the fields that the page gave before, except those that it would now leave an entry useless without.
    fn make_room_in(&self, entry: &mut StoredEntry) {
        // A page without any tags may be a notice that stands in for the article.
        if self.is_bare() && words_of(&self.title).is_disjoint(&words_of(&entry.fields.title)) {
            return;
        }
        let origins = entry.origins;
        let fields = Arc::make_mut(&mut entry.fields);
        if origins.title == Origin::Page && self.title.is_some() {
            fields.title = None;
        }
        if origins.summary == Origin::Page {
            fields.summary = None;
        }
        if origins.image == Origin::Page {
            fields.image = None;
        }
        if origins.author == Origin::Page {
            fields.set_authors(Vec::new());
        }
    }

    /// Marks the fields that these facts gave to an entry whose format did not keep that.
    pub fn claim_fields_of(&self, entry: &mut StoredEntry) {
        let StoredEntry { fields, origins, .. } = entry;
        if [origins.title, origins.summary, origins.image].contains(&Origin::Page) {
            return;
        }
        let origin =
            |own: &Option<String>, given| if own.is_some() && own == given { Origin::Page } else { Origin::Item };
        origins.title = origin(&fields.title, &self.title);
        origins.summary = origin(&fields.summary, &self.description);
        origins.image = origin(&fields.image, &self.image);
    }

    fn canonical_link(&self) -> Option<url::Url> {
        self.canonical.as_ref()?.parse().ok()
    }
}

fn fill_field(field: &mut Option<String>, origin: &mut Origin, from_page: &Option<String>) {
    if field.is_none() && from_page.is_some() {
        field.clone_from(from_page);
        *origin = Origin::Page;
    }
}

/// How often an entry's page has been read again for a correction.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rereads {
    count: u8,
    last: Time,
}

impl Rereads {
    const MOST: u8 = 2;
    const APART: Duration = HOUR;
    const WITHIN: Duration = days(2);

    /// The **page-corrected** rule: one more than `so_far`, if an entry of this age may have it.
    pub fn next(so_far: Option<Self>, age: Duration, now: Time) -> Option<Self> {
        let next = match so_far {
            Some(Self { count, last }) => Self { count: count + 1, last: now.max(last + Self::APART) },
            None => Self { count: 1, last: now },
        };
        (next.count <= Self::MOST && age <= Self::WITHIN).then_some(next)
    }

    pub fn at(self) -> Time {
        self.last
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

fn words_of(title: &Option<String>) -> HashSet<String> {
    title.iter().flat_map(|title| title.split(' ')).map(text::fold).collect()
}
