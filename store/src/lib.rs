//! Where Kibar keeps its data: the [`Store`] interface, and its back ends.
//!
//! This crate is the inside of the `kibar` program and is not published.

mod access;
#[cfg(test)]
mod contract;
mod error;
mod export;
mod interface;
mod layout;
pub mod postgres;
pub mod sled;

pub use error::{Error, Result};
pub use export::Export;
pub use interface::{Change, Counts, Listing, Rows, SourceScope, Store, Summary};
pub use layout::backup::is_backup;
