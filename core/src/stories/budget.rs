//! When the model endpoint may be called, and what has been learnt about it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::model::Dialect;
use crate::time::{DAY, DoublingWait, HOUR, Jitter, Time};

const BACKOFF: DoublingWait = DoublingWait { first: Duration::from_secs(30), cap: HOUR };
/// When one story is asked about again after the endpoint has turned down the request for it.
const STORY_RETRY: DoublingWait = DoublingWait { first: Duration::from_mins(5), cap: Duration::from_hours(6) };

/// A story waits this long for pages that may say `noai`, and is then sent without their reports.
pub const PAGES_AWAITED: Duration = Duration::from_mins(10);
pub const LOOK_AGAIN_AFTER: Duration = Duration::from_secs(10);
/// After this many useless answers in a row, each further one counts as a failure, so that few more are paid for.
const USELESS_ANSWERS: u32 = 5;

/// How often the request for one story has come to nothing, and when it is made again.
#[derive(Default)]
pub struct StoryRetry {
    refusals: u32,
    pub at: Time,
}

impl StoryRetry {
    /// Returns the time of the next try.
    pub fn refused(&mut self, now: Time) -> Time {
        self.refusals += 1;
        self.at = now + STORY_RETRY.step(self.refusals);
        self.at
    }
}

/// The cap on calls, and the backoff of a failing endpoint. It is stored, so that restarts do not loosen it.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    calls: Vec<Time>,
    failures: u32,
    resting_until: Time,
    /// The form of request that the endpoint takes, with a digest of the settings that name the endpoint.
    #[serde(default)]
    dialect: Option<(u64, Dialect)>,
    /// Why the last call gave no brief.
    #[serde(default)]
    pub error: Option<String>,
    #[serde(default)]
    useless_answers: u32,
}

impl Budget {
    pub fn next_call(&self, calls_per_hour: usize) -> Time {
        let capped = self.calls.len().checked_sub(calls_per_hour).map(|first| self.calls[first] + HOUR);
        capped.unwrap_or_default().max(self.resting_until)
    }

    pub fn dialect(&self, endpoint: u64) -> Dialect {
        self.dialect.filter(|(learnt_of, _)| *learnt_of == endpoint).map(|(_, dialect)| dialect).unwrap_or_default()
    }

    pub fn set_dialect(&mut self, endpoint: u64, dialect: Dialect) {
        self.dialect = Some((endpoint, dialect));
    }

    pub fn call(&mut self, now: Time) {
        self.calls.retain(|&at| at + HOUR > now);
        self.calls.push(now);
    }

    pub fn answered(&mut self, is_useful: bool, now: Time, jitter: Jitter) {
        self.useless_answers = if is_useful { 0 } else { self.useless_answers + 1 };
        if self.useless_answers > USELESS_ANSWERS {
            return self.failed(None, now, jitter);
        }
        self.failures = 0;
    }

    pub fn failed(&mut self, retry_after: Option<Duration>, now: Time, jitter: Jitter) {
        self.failures += 1;
        self.resting_until =
            now + jitter.stretch(BACKOFF.step(self.failures).max(retry_after.unwrap_or_default().min(DAY)));
    }
}
