//! How asking for a robots.txt ended.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::http::body;
use crate::limits::ROBOTS_BYTES;
use crate::model::job::{Hop, Outcome};
use crate::model::rule::{Rule, Wait};
use crate::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RobotsAnswer {
    /// A missing file or a redirect loop is an empty one.
    File(#[serde(with = "serde_bytes")] Vec<u8>),
    Unreachable {
        cause: String,
        retry_after: Option<Duration>,
    },
}

impl RobotsAnswer {
    /// Reads the outcome of the last hop. The error says that the request was only put off.
    pub fn of(outcome: &Outcome, hop: &Hop, retry_after: Option<Duration>, now: Time) -> Result<Self, Wait> {
        let cause = match outcome {
            Outcome::Postponed(wait) => return Err(*wait),
            Outcome::Failed(failure) if failure.is_own() => return Err(Wait::new(now, Rule::OwnFault)),
            // One byte more shows whether the last line was cut.
            Outcome::Answered(response) if response.head.is_success() => {
                match body::start(&response.head, &response.body, ROBOTS_BYTES + 1) {
                    Ok(file) => return Ok(Self::File(file)),
                    Err(failure) => failure.to_string(),
                }
            }
            // Only a proxy answers 407, and only a firewall challenges, so the site has said nothing.
            _ if outcome.status() == Some(407) || outcome.is_challenge() => outcome.cause(hop),
            // A redirect that ends here went on too long, or nowhere.
            _ if matches!(outcome.status(), Some(..=428 | 430..500)) => return Ok(Self::File(Vec::new())),
            _ => outcome.cause(hop),
        };
        Ok(Self::Unreachable { cause, retry_after })
    }
}
