//! The **connection** rule: whether a host keeps its connection for its next request.

use std::time::Duration;

use super::{Host, Turn};
use crate::time::Time;

/// The next request must be due this soon after the last answer.
const DUE_WITHIN: Duration = Duration::from_secs(5);
/// A request that is due may still wait for a permit. The connection is closed after this long in any case.
pub const KEPT_AT_MOST: Duration = Duration::from_secs(6);
/// After a failure a host keeps none for this long, since its server may not manage two requests on one connection.
const NONE_KEPT_AFTER_FAILURE: Duration = Duration::from_secs(600);

impl Host {
    /// Whether a request at this time may leave its connection open.
    pub fn may_keep_connection(&self, at: Time) -> bool {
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
    fn connection_is_not_kept_for_ten_minutes_after_a_failure() {
        let failed = Time::default();
        let host = Host { last_failure: Some(failed), ..Host::default() };
        assert!(!host.keeps_connection(&Turn::Busy, true));
        assert!(!host.may_keep_connection(failed + 599 * SECOND));
        assert!(host.may_keep_connection(failed + 600 * SECOND));
    }
}
