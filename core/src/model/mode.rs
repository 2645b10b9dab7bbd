//! The three ways in which a node runs.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Crawls until it is stopped.
    Serve,
    /// One round, which leaves pauses, retries and long waits to the next.
    Round,
    /// Sends only what one command asks for.
    Command,
}
