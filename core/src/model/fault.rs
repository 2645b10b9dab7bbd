//! Why a site gave no source, in a form that a program can act on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::rule::{Denial, Rule};
use crate::http::Failure;
use crate::time::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum ErrorCode {
    NeedsCredentials,
    Forbidden,
    NotFound,
    Gone,
    RateLimited,
    ServerError,
    Unreachable,
    Tls,
    Timeout,
    Redirects,
    TooLarge,
    NotASource,
    Robots,
    Publisher,
    PrivateAddress,
    NodeFault,
    Challenge,
    PaymentRequired,
}

crate::display::display_as_name!(ErrorCode);

impl ErrorCode {
    /// For an answer with this status that was of no use.
    pub fn of_status(status: u16) -> Self {
        match status {
            401 | 407 => Self::NeedsCredentials,
            402 => Self::PaymentRequired,
            404 => Self::NotFound,
            408 => Self::Timeout,
            410 => Self::Gone,
            429 => Self::RateLimited,
            301..=303 | 307 | 308 => Self::Redirects,
            400..500 => Self::Forbidden,
            500.. => Self::ServerError,
            _ => Self::NotASource,
        }
    }

    pub fn of_failure(failure: &Failure) -> Self {
        match failure {
            Failure::Resolve(_) | Failure::Connect(_) | Failure::WrongFamily(_) => Self::Unreachable,
            Failure::Forbidden(_) => Self::PrivateAddress,
            Failure::Tls(_) => Self::Tls,
            Failure::Timeout(_) => Self::Timeout,
            Failure::Broken(_) => Self::ServerError,
            Failure::TooLarge(_) => Self::TooLarge,
            Failure::Own(_)
            | Failure::ProxyCredentials
            | Failure::KeptWaiting
            | Failure::KeptConnectionClosed
            | Failure::KeptConnectionRepeated
            | Failure::LeaseEnded
            | Failure::Panic
            | Failure::NotStored(_) => Self::NodeFault,
        }
    }

    /// For a request that this rule has stopped or put off.
    pub fn of_rule(rule: Rule) -> Self {
        match rule {
            Rule::RobotsPages | Rule::RobotsFeeds | Rule::RobotsUnreachable | Rule::RobotsCache => Self::Robots,
            Rule::Publisher => Self::Publisher,
            Rule::Scope => Self::NeedsCredentials,
            Rule::HostDown => Self::ServerError,
            Rule::Offline | Rule::MinFree | Rule::OwnFault => Self::NodeFault,
            _ => Self::RateLimited,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{detail}")]
pub struct Fault {
    pub code: ErrorCode,
    /// In words that stay the same while the cause does.
    pub detail: String,
    pub upstream_status: Option<u16>,
    pub retry_at: Option<Time>,
}

impl Fault {
    pub fn new(code: ErrorCode, detail: impl Into<String>) -> Self {
        Self { code, detail: detail.into(), upstream_status: None, retry_at: None }
    }
}

impl From<Denial> for Fault {
    fn from(denial: Denial) -> Self {
        Self { retry_at: denial.until, ..Self::new(ErrorCode::of_rule(denial.rule), denial.to_string()) }
    }
}
