//! What can go wrong with a store.

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A read or a write did not work, as on a full disk.
    #[error("{0}")]
    Failed(String),
    #[error("it is damaged ({0}); restore a backup into an empty data folder")]
    Damaged(String),
    /// A folder or a backup cannot be used, and has been left as it was.
    #[error("{0}")]
    Refused(String),
    /// `storage.url`, or a variable or file that goes with it, has a mistake.
    #[error("storage.url: {0}")]
    BadUrl(String),
    #[error("{0}")]
    StaleCursor(String),
    /// The database server cannot be used just now. It is worth trying again.
    #[error("the database is away: {0}")]
    Away(String),
    /// As [`Self::Away`]. The next try begins by making the new server safe to use.
    #[error("the database server has been restarted or replaced")]
    OtherServer,
    /// Nothing was written, since another node had changed what the write rested on.
    #[error("another node has changed the same rows")]
    Conflict,
    /// Nothing was written, because of an index, a constraint or a trigger.
    #[error("the database refused a row: {0}")]
    RowRefused(String),
    #[error("this node was silent for longer than its lease, and other nodes have taken over its work")]
    Expelled,
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// An error's message with those of its causes. The database driver's own says only what it was doing.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    Vec::from_iter(causes.map(ToString::to_string)).join(": ")
}
