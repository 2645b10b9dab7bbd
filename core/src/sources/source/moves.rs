//! Where a source is found, where it has been, and how it is held in favour of another.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::Source;
use crate::http::Validators;
use crate::model::ids::SourceId;
use crate::model::rule::{Rule, Wait};
use crate::sources::address::SourceAddress;
use crate::time::{MINUTE, Time, days};

/// How often a held source's own URL is tried.
const TRIAL_EVERY: Duration = days(7);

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
        self.given_url.as_ref().unwrap_or(&self.url)
    }

    /// What it is stored under.
    pub fn address(&self) -> SourceAddress {
        if self.is_detached {
            return SourceAddress::of_detached(self.own_url(), self.id);
        }
        SourceAddress::new(self.own_url(), self.credentials.as_ref())
    }

    /// Notes that it follows its site to a place whose publisher may be another.
    pub fn note_departure(&mut self) {
        let first_url = match self.past.take() {
            Some(past) => past.first_url,
            None => Some(self.url.clone()),
        };
        self.past = Some(Past { last_entry_number: self.last_entry_number, first_url });
    }

    /// Notes that an edit takes it to a place that nothing connects with its present one.
    pub fn note_transplant(&mut self) {
        let has_been_read = self.kind.is_some();
        if has_been_read {
            self.past = Some(Past { last_entry_number: self.last_entry_number, first_url: None });
            self.is_read_anew = true;
        }
    }

    /// Has a private source polled at another URL. The one that its subscribers gave still finds it.
    pub fn move_privately(&mut self, url: Url, now: Time) {
        let given = self.own_url().clone();
        self.given_url = (given != url).then_some(given);
        self.url = url;
        self.redirect_seen_at = now;
    }

    /// Whether `add` should first see where `typed` leads now, since the source has left that URL.
    pub fn may_have_been_replaced_at(&self, typed: &Url, now: Time) -> bool {
        *typed != self.url && now.since(self.redirect_seen_at) >= MINUTE
    }

    /// Brings its next poll as near as its publisher's hints allow, since it gives no entries until it is held.
    pub fn confirm_redirect_soon(&mut self) {
        self.postpone(Wait::new(self.next.until.min(self.hinted_until), Rule::Redirect));
    }

    /// Has its subscribers read another source's entries.
    pub fn hold_for(&mut self, other: SourceId, now: Time) {
        self.moved_onto = Some(other);
        // They are those of the other source's URL, and would hide what its own serves.
        self.validators = Validators::default();
        self.await_next_trial(now);
    }

    /// Whether it is held only because its URL leads to another source, so that this URL is tried now and then.
    pub fn is_on_trial(&self) -> bool {
        let is_stopped_otherwise = self.is_removed || self.publisher_stop.is_some() || self.is_paused || self.gone;
        self.moved_onto.is_some() && !self.is_detached && !is_stopped_otherwise
    }

    /// After a trial that has left it held.
    pub fn await_next_trial(&mut self, now: Time) {
        self.hop = None;
        self.last_poll = Some(now);
        self.postpone(Wait::new(now + TRIAL_EVERY, Rule::Redirect));
    }
}
