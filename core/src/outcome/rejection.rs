//! How an outcome says no.

use crate::model::fault::Fault;

/// Why a command is not carried out. Nothing that it has changed is committed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Rejection {
    /// What was asked makes no sense.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// The state of the data stands in the way.
    #[error("{0}")]
    Refused(String),
    /// A site, or a rule about sites, stands in the way.
    #[error(transparent)]
    Site(#[from] Fault),
}
