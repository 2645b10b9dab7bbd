//! The **own-fault** rule: after a failure of its own, the node sends less at once and tries again soon.

use std::time::Duration;

use crate::config::Policy;
use crate::http::Failure;
use crate::model::job::{Job, Outcome};
use crate::model::rule::{Rule, Wait};
use crate::time::{DoublingWait, MINUTE, SECOND, Time};

/// The wait after a request has failed with no other under way, so that sending less cannot help.
const RETRY: DoublingWait = DoublingWait { first: SECOND, cap: Duration::from_secs(30) };
/// After so many of those in a row, a single round gives up.
const ATTEMPTS_OF_A_ROUND: u32 = 4;
/// After so many failures of our own in a row at one host, a job is put off instead of being tried again at once.
const RETRIES_AT_ONCE: u8 = 5;

/// What becomes of a job whose request has ended.
pub enum NextStep {
    Conclude,
    Retry,
    PutOff(Wait),
}

/// How many of one host's requests in a row have failed through a fault of ours.
#[derive(Default)]
pub struct OwnFaults(u8);

impl OwnFaults {
    /// `excused_by` is the rule by which the request's failure is not the site's, if there is one.
    pub fn next_step(
        &mut self,
        job: &Job,
        outcome: &Outcome,
        excused_by: Option<Rule>,
        policy: &Policy,
        now: Time,
    ) -> NextStep {
        // A person who waits is told of our own faults at once. The failure of a kept connection is no fault.
        if job.has_person_waiting() && !outcome.failure().is_some_and(Failure::is_of_kept_connection) {
            self.0 = 0;
            return NextStep::Conclude;
        }
        if excused_by == Some(Rule::OwnFault) && self.0 < RETRIES_AT_ONCE {
            self.0 += 1;
            return NextStep::Retry;
        }
        self.0 = 0;
        let later = now + policy.interval.0.min(5 * MINUTE);
        excused_by.map_or(NextStep::Conclude, |rule| NextStep::PutOff(Wait::new(later, rule)))
    }
}

#[derive(Default)]
pub struct Throttle {
    in_flight: usize,
    /// How many requests may be under way, if a fault has lowered that.
    limit: Option<usize>,
    failures_alone: u32,
    not_before: Time,
}

impl Throttle {
    pub fn began(&mut self) {
        self.in_flight += 1;
    }

    /// A request has ended without a fault of ours. `most` is the number under way at which the limit is lifted.
    pub fn ended(&mut self, most: usize) {
        self.in_flight -= 1;
        self.failures_alone = 0;
        self.limit = self.limit.map(|limit| limit + 1).filter(|limit| *limit < most);
    }

    pub fn failed(&mut self, now: Time) {
        self.in_flight -= 1;
        self.limit = Some((self.in_flight / 2).max(1));
        if self.in_flight == 0 {
            self.failures_alone += 1;
            self.not_before = now + RETRY.step(self.failures_alone);
        }
    }

    pub fn admits(&self, now: Time) -> bool {
        self.not_before <= now && self.limit.is_none_or(|limit| self.in_flight < limit)
    }

    /// Whether even one request at a time fails.
    pub fn is_stuck(&self) -> bool {
        self.failures_alone > 0
    }

    pub fn is_hopeless_for_a_round(&self) -> bool {
        self.failures_alone >= ATTEMPTS_OF_A_ROUND
    }
}
