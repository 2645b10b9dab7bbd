//! Kibar's actors, and the [`Engine`] handle over them.
//!
//! ```text
//! Scheduler -> Host -> Fetch -> Host -> Parser -> Storage -> Scheduler
//! ```
//!
//! This crate is the inside of the `kibar` program and is not published.

mod clock;
mod cluster;
mod copies;
mod crawl;
mod engine;
mod environment;
mod error;
mod leases;
mod net;
mod node;
mod observe;
mod random;
mod settings;
mod shutdown;
mod stories;
#[cfg(test)]
mod tests;
mod webhook;

pub use engine::{
    Engine, EntryFilter, EntryOrder, HostFilter, PrivateEntries, RefreshOptions, SourceFilter, StoryFilter, StoryOrder,
    views,
};
pub use environment::{has_store, restore};
pub use error::{Error, Result};
pub use kibar_core::model::mode::Mode;
pub use kibar_core::outcome::import::ImportOptions;
pub use kibar_store::{Export, Folder, is_backup, sync_all_within, wall_clock};
pub use observe::stats::{LAG_BUCKETS, Stats};
pub use random::random_bytes;
pub use settings::load_signer;
