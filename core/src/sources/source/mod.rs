//! A subscribed source, and the state that it shows.

mod moves;
mod publisher;
mod schedule;

pub use moves::{Moves, Past};
pub use publisher::Standing;
pub use schedule::{Polled, Schedule};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::new_address::NewAddress;
use super::subscribers::Subscribers;
use super::warnings::Warnings;
use super::websub::Push;
use crate::http::{Credentials, Validators};
use crate::model::fault::ErrorCode;
use crate::model::ids::{IconId, SourceId};
use crate::model::records::{SourceKind, SourceRecord, SourceState};
use crate::model::rule::{Denial, Rule, Wait};
use crate::model::tombstone::Tombstones;
use crate::politeness::cadence::{Hints, Rhythm};
use crate::time::Time;
use crate::urls;

/// Each part holds what changes together. A part gains a field as any stored row does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub id: SourceId,
    pub url: Url,
    /// Present, though perhaps empty, if the source is private.
    pub credentials: Option<Credentials>,
    /// Rises with each edit that makes a poll which is under way worthless.
    pub revision: u32,
    /// Set from its removal until the last of its entries has been deleted.
    pub is_removed: bool,
    pub subscribers: Subscribers,
    pub choices: Choices,
    pub about: About,
    pub reading: Reading,
    pub warnings: Warnings,
    pub health: Health,
    pub moves: Moves,
    pub push: Push,
    pub standing: Standing,
    /// All that an unchanged poll changes. It is stored as a row of its own, and nothing of it is exported.
    #[serde(skip)]
    pub schedule: Schedule,
}

/// What `edit` has set.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    /// The title that the operator gave it.
    pub label: Option<String>,
    /// Tags set by the operator. Subscribers' tags are in their subscriptions.
    pub tags: Vec<String>,
    pub is_paused: bool,
    /// In place of its cadence.
    pub interval: Option<Duration>,
    /// Whether a ref, while it was the only subscriber, set its pause or its interval.
    pub is_timed_by_ref: bool,
    /// Whether the article is taken from the page of each new entry.
    #[serde(default)]
    pub wants_full_text: bool,
}

/// What a source says about itself. Its URLs are kept as text, since few polls need them and parsing them is costly.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct About {
    /// Unknown until it has been read.
    pub kind: Option<SourceKind>,
    pub title: Option<String>,
    pub site: Option<Site>,
    pub description: Option<String>,
    pub language: Option<String>,
    pub image: Option<String>,
    pub declared_icon: Option<String>,
    pub icon: Option<IconId>,
    pub icon_known_until: Time,
}

/// The site that a source says it belongs to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub(crate) url: String,
    host: String,
}

/// What reading its document leaves for the next time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub validators: Validators,
    pub rhythm: Rhythm,
    pub hints: Hints,
    pub last_entry_number: u64,
    /// The latest date in its last document. A sitemap may list much that is too old to become entries.
    pub newest_listed: Option<Time>,
    pub tombstones: Tombstones,
    /// Present while its document has items that no poll has had room for: the start of that poll's sitemap window.
    pub untaken_since: Option<Time>,
    /// Set by `refresh --full`, or by a change of its URL, until its document has been read.
    pub is_read_anew: bool,
    /// Set while each reading of a sitemap has broken off, so that more of its archive may yet turn up.
    pub is_archive_unread: bool,
    /// When `storage.max_growth` will have made up for all that the source has added to the store.
    #[serde(default)]
    pub growth_repaid_at: Time,
    /// Set from its first reading until the poll after the one that took the last of that document's items.
    #[serde(default)]
    pub is_at_backlog: bool,
    /// Whether its document came with `X-Robots-Tag: noai`.
    #[serde(default)]
    pub refuses_ai: bool,
}

/// How its latest polls have ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Health {
    /// Whether a poll of its present URL has ever gone well.
    pub has_succeeded: bool,
    pub failures: u32,
    pub last_error: Option<String>,
    pub last_error_code: Option<ErrorCode>,
    /// Whether the site has said that it is gone for good.
    pub is_gone: bool,
    /// Why robots.txt, or a block on a redirect's target, stopped the last poll.
    pub denied: Option<Denial>,
    /// Where redirects had led the poll that ended in `last_error`.
    #[serde(default)]
    pub failed_at: Option<Url>,
}

impl Source {
    pub fn new(id: SourceId, url: Url, credentials: Option<Credentials>, now: Time) -> Self {
        Self {
            id,
            url,
            credentials,
            revision: 0,
            is_removed: false,
            subscribers: Subscribers::default(),
            choices: Choices::default(),
            about: About::default(),
            reading: Reading::default(),
            warnings: Warnings::default(),
            health: Health::default(),
            moves: Moves::default(),
            push: Push::default(),
            standing: Standing::default(),
            schedule: Schedule { next: Wait::new(now, Rule::Order), ..Schedule::default() },
        }
    }

    /// Whether the two differ in nothing but their schedules.
    pub fn is_same_besides_schedule(&self, other: &Self) -> bool {
        let Self {
            id,
            url,
            credentials,
            revision,
            is_removed,
            subscribers,
            choices,
            about,
            reading,
            warnings,
            health,
            moves,
            push,
            standing,
            schedule: _,
        } = self;
        (id, url, credentials, revision) == (&other.id, &other.url, &other.credentials, &other.revision)
            && (is_removed, subscribers, choices) == (&other.is_removed, &other.subscribers, &other.choices)
            && (about, reading, warnings, health) == (&other.about, &other.reading, &other.warnings, &other.health)
            && (moves, push, standing) == (&other.moves, &other.push, &other.standing)
    }

    pub fn is_private(&self) -> bool {
        self.credentials.is_some()
    }

    pub fn shown_url(&self) -> String {
        urls::shown(&self.url, self.is_private())
    }

    /// A private source's link to its site may hold its secret, so only the origin is kept.
    pub fn set_site(&mut self, url: Url) {
        let url = if self.is_private() { urls::on_origin(&url, "/") } else { url };
        self.about.site = Some(Site { host: urls::host_name(&url).into(), url: url.into() });
    }

    pub fn state(&self) -> SourceState {
        match &self.standing.stop {
            Some((state, _)) => *state,
            None if self.choices.is_paused => SourceState::Paused,
            None if self.health.is_gone => SourceState::Gone,
            None if self.moves.moved_onto.is_some() => SourceState::Held,
            None if self.health.denied.is_some() => SourceState::Blocked,
            None if self.health.failures > 0 => SourceState::Failing,
            None if self.health.has_succeeded => SourceState::Active,
            None => SourceState::New,
        }
    }

    /// Whether it needs a look: it is not being polled well, or it has a warning.
    pub fn is_in_trouble(&self) -> bool {
        self.state().is_trouble() || !self.warnings.is_empty()
    }

    /// The date of its newest entry.
    pub fn last_entry_at(&self) -> Option<Time> {
        self.reading.rhythm.newest().max(self.reading.newest_listed)
    }

    pub fn error(&self) -> Option<String> {
        let stopped =
            self.stopped().filter(|denial| denial.rule != Rule::Paused).or_else(|| self.health.denied.clone());
        let error = stopped.map(|denial| denial.reason).or_else(|| self.last_failure())?;
        let Some(site) = &self.standing.preferred_by else { return Some(error) };
        Some(format!(
            "{error}; the other sources of {site} are held in favour of this one, so nothing arrives from the site: \
             prefer another URL, or clear the requests of {site}"
        ))
    }

    fn last_failure(&self) -> Option<String> {
        let error = self.health.last_error.as_ref()?;
        Some(self.failed_at().map_or(error.clone(), |url| format!("{error}, after a redirect to {url}")))
    }

    /// Where redirects led its last poll, if that failed.
    pub fn failed_at(&self) -> Option<String> {
        self.health.last_error.as_ref()?;
        Some(urls::shown(self.health.failed_at.as_ref()?, self.is_private()))
    }

    pub fn error_code(&self) -> Option<ErrorCode> {
        match (&self.standing.stop, &self.health.denied) {
            (Some(_), _) => Some(ErrorCode::Publisher),
            _ if self.moves.moved_onto.is_some() => None,
            (_, Some(denial)) => Some(ErrorCode::of_rule(denial.rule)),
            _ if self.health.last_error.is_none() => None,
            _ => self.health.last_error_code,
        }
    }

    /// The source whose entries this one's subscribers are to read, while this one is held.
    pub fn same_as(&self) -> Option<SourceId> {
        self.standing.replaced_by.or(self.moves.moved_onto)
    }

    /// Takes note of the address that its feed says it has moved to, or that it names none.
    pub fn set_new_address(&mut self, url: Option<&Url>) {
        // Credentials would follow a move.
        let url =
            url.filter(|url| **url != self.url && (!self.is_private() || urls::keeps_credentials(&self.url, url)));
        if url != self.moves.new_address.as_ref().map(|address| &address.url) {
            self.moves.new_address = url.cloned().map(NewAddress::new);
        }
    }

    /// The rule that explains its state.
    pub fn rule(&self) -> Rule {
        let next = self.schedule.next.or_longer(Wait::new(self.schedule.retry_after, Rule::RetryAfter));
        self.stopped().or_else(|| self.health.denied.clone()).map_or(next.rule, |denial| denial.rule)
    }

    /// Why it gives no entries. It is not polled either, unless it [is on trial](Self::is_on_trial).
    pub fn stopped(&self) -> Option<Denial> {
        let (rule, reason) = match (&self.standing.stop, self.moves.moved_onto) {
            _ if self.is_removed => (Rule::Scope, "it is being removed".into()),
            (Some((_, reason)), _) => (Rule::Publisher, reason.clone()),
            _ if self.choices.is_paused => (Rule::Paused, "it is paused until it is resumed".into()),
            _ if self.health.is_gone => (Rule::Redirect, "the site says that it is gone for good (HTTP 410)".into()),
            (_, Some(other)) => (Rule::Redirect, format!("it has moved to the URL of source {other}")),
            _ => return None,
        };
        Some(Denial::new(rule, reason, None))
    }

    pub fn record(&self) -> SourceRecord {
        SourceRecord {
            id: self.id,
            url: self.shown_url(),
            kind: self.about.kind.unwrap_or(SourceKind::Feed),
            title: self.about.title.clone(),
            site_url: self.about.site.as_ref().map(|site| site.url.clone()),
            icon: self.about.icon,
            tags: self.choices.tags.clone(),
            state: self.state(),
            error: self.error(),
            same_as: self.same_as(),
            error_code: self.error_code(),
            private: self.is_private(),
            label: self.choices.label.clone(),
            description: self.about.description.clone(),
            language: self.about.language.clone(),
            image: self.about.image.clone(),
            warnings: self.warnings.iter().collect(),
        }
    }
}
