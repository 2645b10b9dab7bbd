//! The **connection** rule: whether a host keeps its connection for its next request.

use std::collections::VecDeque;
use std::time::Duration;

use url::Url;

use super::{Host, Turn};
use crate::http::Failure;
use crate::model::job::{Job, Outcome};
use crate::text::digest;
use crate::time::Time;

/// The next request must be due this soon after the last answer.
const DUE_WITHIN: Duration = Duration::from_secs(5);
/// A request that is due may still wait for a permit. The connection is closed after this long in any case.
pub const KEPT_AT_MOST: Duration = Duration::from_secs(6);
/// After a failure a host keeps none for this long, since its server may not manage two requests on one connection.
const NONE_KEPT_AFTER_FAILURE: Duration = Duration::from_secs(600);

/// So many of a connection's latest answers are compared with its next.
const ANSWERS_REMEMBERED: usize = 16;

/// What a host's connection has answered, as the digests of each URL and its body.
#[derive(Default)]
pub struct Answers(VecDeque<(u64, u64)>);

impl Answers {
    /// Takes in how a request ended. A faulty server may send an answer twice, so a body that a kept connection has
    /// already given for another URL is no answer.
    pub fn examine(&mut self, url: &Url, outcome: Outcome, was_connection_kept: bool) -> Outcome {
        if !was_connection_kept {
            self.0.clear();
        }
        let Outcome::Answered(response) = &outcome else { return outcome };
        if response.body.is_empty() {
            return outcome;
        }
        let url = digest(url.as_str());
        let body = digest(&response.body);
        if self.0.iter().any(|(other_url, other_body)| *other_body == body && *other_url != url) {
            return Outcome::Failed(Failure::KeptConnectionRepeated);
        }
        self.0.truncate(ANSWERS_REMEMBERED - 1);
        self.0.push_front((url, body));
        outcome
    }
}

impl Host {
    /// Whether a request may use the kept connection, and leave its own open. A private one has a connection to itself.
    pub fn may_share_connection(&self, job: &Job, now: Time) -> bool {
        job.credentials.is_none() && self.may_keep_connection(now)
    }

    fn may_keep_connection(&self, at: Time) -> bool {
        self.last_failure.is_none_or(|failed| failed + NONE_KEPT_AFTER_FAILURE <= at)
    }

    /// `may_get_more` says that a result is still being stored, after which the host may be given its next job.
    pub fn keeps_connection(&self, turn: &Turn, may_get_more: bool) -> bool {
        match turn {
            _ if !self.may_keep_connection(self.state.pace.any) => false,
            Turn::Send(_) | Turn::End(..) | Turn::Busy => true,
            Turn::Wait(wait) => wait.until <= self.state.pace.any + DUE_WITHIN,
            Turn::Idle => may_get_more,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::http::{Head, Response};
    use crate::model::rule::{Rule, Wait};
    use crate::time::SECOND;

    #[test]
    fn connection_is_kept_only_for_a_request_that_is_due_within_five_seconds() {
        let host = Host::default();
        let due_in = |seconds| Turn::Wait(Wait::new(host.state.pace.any + seconds * SECOND, Rule::Gap));
        assert!(host.keeps_connection(&due_in(5), false));
        assert!(!host.keeps_connection(&due_in(6), true));
        assert!(!host.keeps_connection(&Turn::Idle, false));
    }

    #[test]
    fn connection_that_gives_one_body_for_two_urls_is_not_believed() {
        let mut answers = Answers::default();
        let mut is_believed = |path: &str, body: &str, was_kept| {
            let response = Response { head: Head { status: 200, headers: Vec::new() }, body: body.into() };
            let url = format!("http://a.test/{path}").parse().unwrap();
            answers.examine(&url, Outcome::Answered(response), was_kept).failure().is_none()
        };
        assert!(is_believed("a", "one", false) && is_believed("b", "two", true) && is_believed("a", "one", true));
        assert!(!is_believed("c", "two", true));
        assert!(is_believed("c", "two", false));
    }

    #[test]
    fn connection_is_not_kept_for_ten_minutes_after_a_failure() {
        let failed = Time::default();
        let host = Host { last_failure: Some(failed), ..Host::default() };
        assert!(!host.keeps_connection(&Turn::Busy, true));
        assert!(!host.may_keep_connection(failed + 599 * SECOND));
        assert!(host.may_keep_connection(failed + 600 * SECOND));
    }
}
