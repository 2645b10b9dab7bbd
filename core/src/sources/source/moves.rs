//! Where a source is found, where it has been, and how it is held in favour of another.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::Source;
use crate::http::Validators;
use crate::model::ids::SourceId;
use crate::model::job::Hop;
use crate::model::rule::{Rule, Wait};
use crate::sources::address::SourceAddress;
use crate::sources::new_address::NewAddress;
use crate::time::{MINUTE, Time, days};

/// How often a held source's own URL is tried.
const TRIAL_EVERY: Duration = days(7);

/// Where a source has been, and where it is being led.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moves {
    /// URLs that redirect to a public source. These still find it.
    pub former_urls: Vec<Url>,
    /// The URL that a private source's subscribers gave, if redirects have since moved it. Only that URL finds it.
    pub given_url: Option<Url>,
    /// When a URL that it has left was last seen to lead to it.
    pub redirect_seen_at: Time,
    /// Present if it has been read at another place than its present one.
    pub past: Option<Past>,
    /// Whether its URL has gone to a newer source, so that only its own subscribers find it there.
    pub is_detached: bool,
    /// The source that has the URL which this one has moved to.
    pub moved_onto: Option<SourceId>,
    /// The redirect that the outstanding poll has reached.
    pub hop: Option<Hop>,
    /// Where permanent redirects have led, and in how many polls in a row.
    pub moving: Option<(Url, u8)>,
    /// The host that its polls were last redirected to, if that is another.
    pub redirected_to: Option<String>,
    pub new_address: Option<NewAddress>,
}

/// What a source has brought along from another place. The **history** rule keeps that from newcomers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Past {
    /// The number of the last entry that it stored before it left.
    pub last_entry_number: u64,
    /// Where it began, if that URL has itself led to every later one.
    pub first_url: Option<Url>,
}

impl Source {
    /// The URL that finds it.
    pub fn own_url(&self) -> &Url {
        self.moves.given_url.as_ref().unwrap_or(&self.url)
    }

    /// What it is stored under.
    pub fn address(&self) -> SourceAddress {
        if self.moves.is_detached {
            return SourceAddress::of_detached(self.own_url(), self.id);
        }
        SourceAddress::new(self.own_url(), self.credentials.as_ref())
    }

    /// Notes that it follows its site to a place whose publisher may be another.
    pub fn note_departure(&mut self) {
        let first_url = match self.moves.past.take() {
            Some(past) => past.first_url,
            None => Some(self.url.clone()),
        };
        self.moves.past = Some(Past { last_entry_number: self.reading.last_entry_number, first_url });
    }

    /// Notes that an edit takes it to a place that nothing connects with its present one.
    pub fn note_transplant(&mut self) {
        let has_been_read = self.about.kind.is_some();
        if has_been_read {
            self.moves.past = Some(Past { last_entry_number: self.reading.last_entry_number, first_url: None });
            self.reading.is_read_anew = true;
        }
    }

    /// Whether `add` should first see where `typed` leads now, since the source has left that URL.
    pub fn may_have_been_replaced_at(&self, typed: &Url, now: Time) -> bool {
        *typed != self.url && now.since(self.moves.redirect_seen_at) >= MINUTE
    }

    /// Brings its next poll as near as its publisher's hints allow, since it gives no entries until it is held.
    pub fn confirm_redirect_soon(&mut self) {
        self.reschedule(Wait::new(self.schedule.next.until.min(self.schedule.hinted_until), Rule::Redirect));
    }

    /// Has its subscribers read another source's entries.
    pub fn hold_for(&mut self, other: SourceId, now: Time) {
        self.moves.moved_onto = Some(other);
        // They are those of the other source's URL, and would hide what its own serves.
        self.reading.validators = Validators::default();
        self.await_next_trial(now);
    }

    /// Whether it is held only because its URL leads to another source, so that this URL is tried now and then.
    pub fn is_on_trial(&self) -> bool {
        let is_stopped_otherwise =
            self.is_removed || self.standing.stop.is_some() || self.choices.is_paused || self.health.is_gone;
        self.moves.moved_onto.is_some() && !self.moves.is_detached && !is_stopped_otherwise
    }

    /// After a trial that has left it held.
    pub fn await_next_trial(&mut self, now: Time) {
        self.moves.hop = None;
        self.schedule.last_poll = Some(now);
        self.reschedule(Wait::new(now + TRIAL_EVERY, Rule::Redirect));
    }
}
