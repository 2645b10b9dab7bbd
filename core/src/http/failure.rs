//! Why there is no response.

use serde::{Deserialize, Serialize};

use crate::config::{Period, Size};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    #[error("cannot resolve the host's name: {0}")]
    Resolve(String),
    #[error("cannot connect: {0}")]
    Connect(String),
    #[error("{0}")]
    Forbidden(String),
    /// The host has no address of the family that we send from.
    #[error("{0}")]
    WrongFamily(String),
    #[error("TLS failed: {0}")]
    Tls(String),
    #[error("no whole answer within {0} (network.timeout)")]
    Timeout(Period),
    #[error("the answer is broken: {0}")]
    Broken(String),
    #[error("the body is larger than the limit of {0}")]
    TooLarge(Size),
    /// The node lacks a descriptor, memory or a local port, or its proxy or resolver is down.
    #[error("a fault on this machine, not the site's: {0}")]
    Own(String),
    #[error("the site hung up while its answer waited for memory (network.max_memory)")]
    KeptWaiting,
    /// By the **connection** rule this is no one's fault, and the request is sent again.
    #[error("the site had closed the connection that was kept, so this is sent again")]
    KeptConnectionClosed,
    /// By the same rule, this is asked again on a new connection.
    #[error("the connection that was kept gave the same body for another URL, so this is sent again")]
    KeptConnectionRepeated,
    #[error("this node could not renew its lease in time, and so gave the request up")]
    LeaseEnded,
    #[error("a fault in Kibar itself, which the log describes")]
    Panic,
    /// The database has refused what the answer held, as an index of the operator's may.
    #[error("{0}")]
    NotStored(String),
    #[error(
        "a fault on this machine, not the site's: the proxy wants other credentials (HTTP 407); give them in network.proxy"
    )]
    ProxyCredentials,
}

impl Failure {
    /// Whether the host was never reached.
    pub fn is_unreached(&self) -> bool {
        matches!(self, Self::Resolve(_) | Self::Connect(_))
    }

    /// Whether it is ours, and so never counts against a source: the **own-fault** rule.
    pub fn is_own(&self) -> bool {
        matches!(self, Self::Own(_) | Self::ProxyCredentials | Self::KeptWaiting | Self::LeaseEnded)
            || self.is_of_kept_connection()
    }

    /// Whether a new connection will mend it, so that nobody need hear of it.
    pub fn is_of_kept_connection(&self) -> bool {
        matches!(self, Self::KeptConnectionClosed | Self::KeptConnectionRepeated)
    }

    /// Whether it shows that the node has more under way than it can manage.
    pub fn calls_for_sending_less(&self) -> bool {
        matches!(self, Self::Own(_) | Self::ProxyCredentials)
    }

    /// Whether the network or the server failed, so that a later attempt may do better.
    pub(crate) fn is_network(&self) -> bool {
        !matches!(
            self,
            Self::Forbidden(_) | Self::WrongFamily(_) | Self::TooLarge(_) | Self::Panic | Self::NotStored(_)
        ) && !self.is_own()
    }
}
