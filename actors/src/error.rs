//! What can go wrong with a command.

use kibar_core::model::fault::Fault;
use kibar_core::outcome::Rejection;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// What was asked makes no sense.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// The state of the node or its data stands in the way.
    #[error("{0}")]
    Refused(String),
    /// A site, or a rule about sites, stands in the way.
    #[error(transparent)]
    Site(#[from] Fault),
    #[error("{0}; start again without a cursor")]
    StaleCursor(String),
    #[error("the store failed: {0}")]
    Store(String),
    /// The database cannot be used just now.
    #[error("{0}")]
    Away(String),
    /// The database has refused one write, and takes others.
    #[error("{0}")]
    RowRefused(String),
    #[error("{}", kibar_store::Error::Expelled)]
    Expelled,
    #[error("the search index is being built, and {percent}% of that is done")]
    Indexing { percent: u8 },
    #[error("the node is stopping")]
    Stopping,
}

impl From<kibar_store::Error> for Error {
    fn from(error: kibar_store::Error) -> Self {
        match error {
            kibar_store::Error::Refused(why) => Self::Refused(why),
            kibar_store::Error::BadUrl(_) => Self::Invalid(error.to_string()),
            kibar_store::Error::StaleCursor(why) => Self::StaleCursor(why),
            kibar_store::Error::Away(_) | kibar_store::Error::OtherServer | kibar_store::Error::Conflict => {
                Self::Away(error.to_string())
            }
            kibar_store::Error::RowRefused(_) => Self::RowRefused(error.to_string()),
            kibar_store::Error::Expelled => Self::Expelled,
            kibar_store::Error::Failed(_) | kibar_store::Error::Damaged(_) => Self::Store(error.to_string()),
        }
    }
}

impl From<Rejection> for Error {
    fn from(rejection: Rejection) -> Self {
        match rejection {
            Rejection::Invalid(why) => Self::Invalid(why),
            Rejection::NotFound(why) => Self::NotFound(why),
            Rejection::Refused(why) => Self::Refused(why),
            Rejection::Site(fault) => Self::Site(fault),
        }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Store(error.to_string())
    }
}

impl From<actix::MailboxError> for Error {
    fn from(_: actix::MailboxError) -> Self {
        Self::Stopping
    }
}

impl From<tokio::sync::oneshot::error::RecvError> for Error {
    fn from(_: tokio::sync::oneshot::error::RecvError) -> Self {
        Self::Stopping
    }
}
