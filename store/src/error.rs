//! What can go wrong with a store.

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// A read or a write did not work, as on a full disk.
    #[error("{0}")]
    Failed(String),
    #[error("it is damaged ({0}); fill an empty data folder from a backup with `kibar --data DIR restore FILE`")]
    Damaged(String),
    /// A folder or a backup cannot be used, and has been left as it was.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    StaleCursor(String),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}
