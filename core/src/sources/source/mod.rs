//! A subscribed source, and the state that it shows.

mod moves;
mod publisher;
mod schedule;

pub use moves::Past;
pub use schedule::Polled;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::new_address::NewAddress;
use super::subscribers::Subscribers;
use super::warnings::Warnings;
use super::websub::HubTrust;
use crate::http::{Credentials, Validators};
use crate::model::fault::ErrorCode;
use crate::model::ids::{IconId, SourceId};
use crate::model::job::Hop;
use crate::model::records::{SourceKind, SourceRecord, SourceState};
use crate::model::rule::{Denial, Rule, Wait};
use crate::model::tombstone::Tombstones;
use crate::politeness::cadence::{Hints, Rhythm};
use crate::time::Time;
use crate::urls;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub id: SourceId,
    pub url: Url,
    /// Where it was before it moved. These still find it.
    pub former_urls: Vec<Url>,
    /// Present, though perhaps empty, if the source is private.
    pub credentials: Option<Credentials>,
    /// Tags set by the operator. Subscribers' tags are in their subscriptions.
    pub tags: Vec<String>,

    /// Unknown until it has been read.
    pub kind: Option<SourceKind>,
    pub title: Option<String>,
    // URLs that few polls need are kept as text, since parsing them would be most of the cost of reading a source.
    pub(crate) site: Option<Site>,
    pub declared_icon: Option<String>,
    pub icon: Option<IconId>,
    pub icon_known_until: Time,

    pub validators: Validators,
    pub rhythm: Rhythm,
    pub hints: Hints,
    /// The WebSub hub that it names, and its topic there.
    pub hub: Option<(String, String)>,
    /// The token of its subscription at that hub.
    pub hub_token: Option<u128>,
    /// Until when a WebSub hub has promised to push its changes.
    pub pushed_until: Time,

    pub next: Wait,
    /// When a single round counts it as due: `next` without the jitter and the time it queued in the round before.
    round_due: Time,
    retry_after: Time,
    /// The redirect that the outstanding poll has reached.
    hop: Option<Hop>,
    /// Where permanent redirects have led, and in how many polls in a row.
    moving: Option<(Url, u8)>,
    pub last_poll: Option<Time>,
    /// By the wall clock.
    pub last_good_poll: Option<Time>,
    pub last_status: Option<u16>,
    last_error: Option<String>,
    pub failures: u32,

    gone: bool,
    /// The source that has the URL which this one has moved to.
    pub moved_onto: Option<SourceId>,
    /// Why robots.txt, or a block on a redirect's target, stopped the last poll.
    denied: Option<Denial>,
    /// What its own publisher's request makes of it.
    publisher_stop: Option<(SourceState, String)>,

    pub last_entry_number: u64,
    /// Set from its removal until the last of its entries has been deleted.
    #[serde(default)]
    pub is_removed: bool,
    /// Present while its document has items that no poll has had room for: the start of that poll's sitemap window.
    #[serde(default)]
    pub untaken_since: Option<Time>,
    /// Set by `refresh --full` until its document has been read.
    #[serde(default)]
    pub is_read_anew: bool,
    #[serde(default)]
    pub hub_trust: HubTrust,
    #[serde(default)]
    pub tombstones: Tombstones,
    #[serde(default)]
    pub new_address: Option<NewAddress>,
    /// The host that its polls were last redirected to, if that is another.
    #[serde(default)]
    redirected_to: Option<String>,
    /// The site whose publisher has asked us to use this source alone.
    #[serde(default)]
    pub preferred_by: Option<String>,
    /// The title that the operator gave it.
    #[serde(default)]
    pub label: Option<String>,
    #[serde(default)]
    pub description: Option<String>,
    #[serde(default)]
    pub language: Option<String>,
    #[serde(default)]
    pub image: Option<String>,
    #[serde(default)]
    pub warnings: Warnings,
    /// The latest date in its last document. A sitemap may list much that is too old to become entries.
    #[serde(default)]
    pub newest_listed: Option<Time>,
    /// Set while each reading of a sitemap has broken off, so that more of its archive may yet turn up.
    #[serde(default)]
    pub is_archive_unread: bool,
    #[serde(default)]
    pub subscribers: Subscribers,
    /// The source that its publisher prefers to it.
    #[serde(default)]
    replaced_by: Option<SourceId>,
    #[serde(default)]
    last_error_code: Option<ErrorCode>,
    /// Rises with each edit that makes a poll which is under way worthless.
    #[serde(default)]
    pub revision: u32,
    /// Set from a `refresh` until its poll has ended.
    #[serde(default)]
    pub is_hurried: bool,
    #[serde(default)]
    pub is_paused: bool,
    /// The operator's interval, in place of its cadence.
    #[serde(default)]
    pub interval: Option<Duration>,
    /// Whether a ref, while it was the only subscriber, set its pause or its interval.
    #[serde(default)]
    pub is_timed_by_ref: bool,
    /// Before this, its publisher's hints and its host's slowdown allow no scheduled poll.
    #[serde(default)]
    hinted_until: Time,
    /// Present if it has been read at another place than its present one.
    #[serde(default)]
    pub past: Option<Past>,
    /// The URL that a private source's subscribers gave, if redirects have since moved it. Only that URL finds it.
    #[serde(default)]
    pub given_url: Option<Url>,
    /// Whether its URL has gone to a newer source, so that only its own subscribers find it there.
    #[serde(default)]
    pub is_detached: bool,
    /// When a URL that it has left was last seen to lead to it.
    #[serde(default)]
    pub redirect_seen_at: Time,
}

/// The site that a source says it belongs to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub(crate) url: String,
    host: String,
}

impl Source {
    pub fn new(id: SourceId, url: Url, credentials: Option<Credentials>, now: Time) -> Self {
        Self {
            id,
            url,
            former_urls: Vec::new(),
            credentials,
            tags: Vec::new(),
            kind: None,
            title: None,
            site: None,
            declared_icon: None,
            icon: None,
            icon_known_until: Time::default(),
            validators: Validators::default(),
            rhythm: Rhythm::default(),
            hints: Hints::default(),
            hub: None,
            hub_token: None,
            pushed_until: Time::default(),
            next: Wait::new(now, Rule::Order),
            round_due: Time::default(),
            retry_after: Time::default(),
            hop: None,
            moving: None,
            last_poll: None,
            last_good_poll: None,
            last_status: None,
            last_error: None,
            failures: 0,
            gone: false,
            moved_onto: None,
            denied: None,
            publisher_stop: None,
            last_entry_number: 0,
            is_removed: false,
            untaken_since: None,
            is_read_anew: false,
            hub_trust: HubTrust::default(),
            tombstones: Tombstones::default(),
            new_address: None,
            redirected_to: None,
            preferred_by: None,
            label: None,
            description: None,
            language: None,
            image: None,
            warnings: Warnings::default(),
            newest_listed: None,
            is_archive_unread: false,
            subscribers: Subscribers::default(),
            replaced_by: None,
            last_error_code: None,
            revision: 0,
            is_hurried: false,
            is_paused: false,
            interval: None,
            is_timed_by_ref: false,
            hinted_until: Time::default(),
            past: None,
            given_url: None,
            is_detached: false,
            redirect_seen_at: Time::default(),
        }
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
        self.site = Some(Site { host: urls::host_name(&url).into(), url: url.into() });
    }

    pub fn state(&self) -> SourceState {
        match &self.publisher_stop {
            Some((state, _)) => *state,
            None if self.is_paused => SourceState::Paused,
            None if self.gone => SourceState::Gone,
            None if self.moved_onto.is_some() => SourceState::Held,
            None if self.denied.is_some() => SourceState::Blocked,
            None if self.failures > 0 => SourceState::Failing,
            None if self.last_good_poll.is_some() => SourceState::Active,
            None => SourceState::New,
        }
    }

    /// Whether it needs a look: it is not being polled well, or it has a warning.
    pub fn is_in_trouble(&self) -> bool {
        self.state().is_trouble() || !self.warnings.is_empty()
    }

    /// The date of its newest entry.
    pub fn last_entry_at(&self) -> Option<Time> {
        self.rhythm.newest().max(self.newest_listed)
    }

    pub fn error(&self) -> Option<String> {
        let stopped = self.stopped().filter(|denial| denial.rule != Rule::Paused).or_else(|| self.denied.clone());
        let error = stopped.map(|denial| denial.reason).or_else(|| self.last_error.clone())?;
        let Some(site) = &self.preferred_by else { return Some(error) };
        Some(format!(
            "{error}; the other sources of {site} are held in favour of this one, so nothing arrives from the site: \
             prefer another URL, or clear the requests of {site}"
        ))
    }

    pub fn error_code(&self) -> Option<ErrorCode> {
        match (&self.publisher_stop, &self.denied) {
            (Some(_), _) => Some(ErrorCode::Publisher),
            _ if self.moved_onto.is_some() => None,
            (_, Some(denial)) => Some(ErrorCode::of_rule(denial.rule)),
            _ if self.last_error.is_none() => None,
            // Format 1 kept no code.
            _ => self.last_error_code.or(Some(self.last_status.map_or(ErrorCode::Unreachable, ErrorCode::of_status))),
        }
    }

    /// The source whose entries this one's subscribers are to read, while this one is held.
    pub fn same_as(&self) -> Option<SourceId> {
        self.replaced_by.or(self.moved_onto)
    }

    /// Takes note of the address that its feed says it has moved to, or that it names none.
    pub fn set_new_address(&mut self, url: Option<&Url>) {
        // Credentials would follow a move.
        let url =
            url.filter(|url| **url != self.url && (!self.is_private() || urls::keeps_credentials(&self.url, url)));
        if url != self.new_address.as_ref().map(|address| &address.url) {
            self.new_address = url.cloned().map(NewAddress::new);
        }
    }

    /// The rule that explains its state.
    pub fn rule(&self) -> Rule {
        let next = self.next.or_longer(Wait::new(self.retry_after, Rule::RetryAfter));
        self.stopped().or_else(|| self.denied.clone()).map_or(next.rule, |denial| denial.rule)
    }

    /// Why it gives no entries. It is not polled either, unless it [is on trial](Self::is_on_trial).
    pub fn stopped(&self) -> Option<Denial> {
        let (rule, reason) = match (&self.publisher_stop, self.moved_onto) {
            _ if self.is_removed => (Rule::Scope, "it is being removed".into()),
            (Some((_, reason)), _) => (Rule::Publisher, reason.clone()),
            _ if self.is_paused => (Rule::Paused, "it is paused until it is resumed".into()),
            _ if self.gone => (Rule::Redirect, "the site says that it is gone for good (HTTP 410)".into()),
            (_, Some(other)) => (Rule::Redirect, format!("it has moved to the URL of source {other}")),
            _ => return None,
        };
        Some(Denial::new(rule, reason, None))
    }

    pub fn record(&self) -> SourceRecord {
        SourceRecord {
            id: self.id,
            url: self.shown_url(),
            kind: self.kind.unwrap_or(SourceKind::Feed),
            title: self.title.clone(),
            site_url: self.site.as_ref().map(|site| site.url.clone()),
            icon: self.icon,
            tags: self.tags.clone(),
            state: self.state(),
            error: self.error(),
            same_as: self.same_as(),
            error_code: self.error_code(),
            private: self.is_private(),
            label: self.label.clone(),
            description: self.description.clone(),
            language: self.language.clone(),
            image: self.image.clone(),
            warnings: self.warnings.iter().collect(),
        }
    }
}
