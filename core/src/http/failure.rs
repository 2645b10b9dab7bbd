//! Why there is no response.

use crate::config::{Period, Size};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("cannot resolve the host's name: {0}")]
    Resolve(String),
    #[error("cannot connect: {0}")]
    Connect(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("TLS failed: {0}")]
    Tls(String),
    #[error("no whole answer within {0} (network.timeout)")]
    Timeout(Period),
    #[error("the answer is broken: {0}")]
    Broken(String),
    #[error("the body is larger than the limit of {0}")]
    TooLarge(Size),
    #[error("a fault in Kibar itself, which the log describes")]
    Panic,
}

impl Failure {
    /// Whether the host was never reached.
    pub fn is_unreached(&self) -> bool {
        matches!(self, Self::Resolve(_) | Self::Connect(_))
    }

    /// Whether the network or the server failed, so that a later attempt may do better.
    pub(crate) fn is_network(&self) -> bool {
        !matches!(self, Self::Forbidden(_) | Self::TooLarge(_) | Self::Panic)
    }
}
