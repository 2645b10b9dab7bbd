//! Kibar's actors, and the [`Engine`] handle over them.
//!
//! ```text
//! Scheduler -> Host -> Fetch -> Host -> Parser -> Storage -> Scheduler
//! ```
//!
//! This crate is the inside of the `kibar` program and is not published.

mod agenda;
mod clock;
mod engine;
mod error;
mod fetch;
mod gate;
mod host;
mod inbox;
mod messages;
mod net;
mod node;
mod panics;
mod parser;
mod scheduler;
mod silence;
mod stats;
mod storage;
mod store;
mod stories;
#[cfg(test)]
mod tests;

pub use clock::wall_clock;
pub use engine::{Engine, SourceFilter, views};
pub use error::{Error, Result};
pub use node::{Mode, load_signer, random_bytes};
pub use stats::{LAG_BUCKETS, Minute, Stats};
pub use store::{Export, Folder};
