//! What can go wrong with a command.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// What was asked makes no sense.
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    NotFound(String),
    /// A site, or a rule, stands in the way.
    #[error("{0}")]
    Refused(String),
    #[error("{0}; start again without a cursor")]
    StaleCursor(String),
    #[error("the store failed: {0}")]
    Store(String),
    #[error("the node is stopping")]
    Stopping,
}

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Self {
        Self::Store(error.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Store(error.to_string())
    }
}

impl From<postcard::Error> for Error {
    fn from(error: postcard::Error) -> Self {
        Self::Store(format!("a stored value cannot be read ({error})"))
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
