//! What an outcome is given besides the stored data, and how it says no.

use crate::config::Config;
use crate::model::fault::Fault;
use crate::model::mode::Mode;
use crate::state::{Loaded, NotLoaded};
use crate::time::{Jitter, Time};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub config: &'a Config,
    pub mode: Mode,
    /// The monotonic time, for waits.
    pub now: Time,
    /// The wall clock's time, for dates.
    pub wall: Time,
    /// When the run began, if it is a single round or a command.
    pub round_began: Option<Time>,
    pub jitter: Jitter,
    /// Unguessable bytes, from which secrets are derived.
    pub entropy: [u8; 32],
}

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

/// Why a decision that may say no has not come to its end.
#[derive(Debug, PartialEq)]
pub enum Stop {
    NotLoaded(NotLoaded),
    Rejected(Rejection),
}

impl From<NotLoaded> for Stop {
    fn from(not_loaded: NotLoaded) -> Self {
        Self::NotLoaded(not_loaded)
    }
}

impl From<Rejection> for Stop {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

impl Stop {
    /// A rejection is a decision's answer, whereas one that lacks a row has yet to give any.
    pub fn split<T>(decided: Result<T, Self>) -> Loaded<Result<T, Rejection>> {
        match decided {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Rejected(rejection)) => Ok(Err(rejection)),
            Err(Self::NotLoaded(not_loaded)) => Err(not_loaded),
        }
    }
}
