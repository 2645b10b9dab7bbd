//! What a host keeps across restarts, and across changes of the settings that say which actor owns it.

use serde::{Deserialize, Serialize};

use super::backoff::Backoff;
use super::pace::Pace;
use crate::config::Config;
use crate::model::job::Outcome;
use crate::model::journal::DayTotals;
use crate::politeness::turns::Backlog;
use crate::time::Time;
use crate::urls;

/// What survives a restart, besides the robots.txt copies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HostState {
    pub backoff: Backoff,
    pub pace: Pace,
    pub is_slow: bool,
    #[serde(default)]
    pub contact: Contact,
    #[serde(default)]
    pub reset_at: Time,
    /// The totals of the last day on which it was sent anything.
    #[serde(default)]
    pub last_day: DayTotals,
    #[serde(default)]
    pub backlog: Option<Backlog>,
}

/// How a host has answered, for the **offline** rule.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Contact {
    pub last_answer: Time,
    pub has_answered_last_request: bool,
}

impl HostState {
    pub(super) fn note_answer(&mut self, outcome: &Outcome, now: Time) {
        match outcome {
            Outcome::Answered(_) => self.contact = Contact { last_answer: now, has_answered_last_request: true },
            Outcome::Failed(failure) if failure.is_own() => {}
            _ => self.contact.has_answered_last_request = false,
        }
    }

    /// Until when it counts as paused, slowed or crowded.
    pub fn troubled_until(&self) -> Time {
        self.backoff.troubled_until().max(self.backlog.as_ref().map_or(Time::default(), Backlog::crowded_until))
    }

    pub fn has_answered_well(&self) -> bool {
        self.contact.has_answered_last_request && !self.backoff.is_ailing()
    }

    /// Lifts the pause and the slowdown, for an operator.
    pub fn reset(&mut self, now: Time) {
        self.backoff = Backoff::default();
        self.reset_at = now;
    }

    /// When it was last written.
    fn as_of(&self) -> Time {
        self.pace.any.max(self.reset_at)
    }
}

/// The states of paused or slowed actors that own nothing now, because `shared` has changed. By the **restart**
/// rule, their waits pass to the actors that own their names.
#[derive(Default)]
pub struct FormerOwners(Vec<(String, HostState)>);

impl FormerOwners {
    /// Keeps the state if `name` is no longer that of an actor.
    pub fn note(&mut self, config: &Config, name: String, state: HostState) {
        if config.owner(urls::without_wildcard(&name)) != name {
            self.0.push((name, state));
        }
    }

    /// Gives an actor's state the waits that were stored under another name after it was last written.
    pub fn pass_on(&self, config: &Config, name: &str, state: &mut HostState) {
        let as_of = state.as_of();
        for (former_name, former) in &self.0 {
            let is_merged_into = || config.owner(urls::without_wildcard(former_name)) == name;
            let is_split_from = || urls::fits(urls::without_wildcard(name), former_name);
            if former.as_of() > as_of && (is_merged_into() || is_split_from()) {
                state.backoff.inherit(&former.backoff);
            }
        }
    }
}
