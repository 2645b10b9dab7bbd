//! Where Kibar keeps its data: the [`Store`] interface, and its back ends.
//!
//! This crate is the inside of the `kibar` program and is not published.

#[cfg(test)]
mod contract;
mod error;
mod export;
mod folder;
pub mod index;
mod interface;
mod layout;
mod lock;
pub mod postgres;
pub mod sled;

pub use error::{Error, Result};
pub use export::Export;
pub use folder::Folder;
pub use folder::disk::sync_all_within;
pub use interface::{Change, Counts, Journal, Listing, Rows, SourceScope, Store, Summary};
pub use layout::backup::is_backup;
pub use layout::history::wall_clock;
pub use lock::locked;
