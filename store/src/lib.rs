//! Where Kibar keeps its data: the [`Store`] interface, and its back ends.
//!
//! This crate is the inside of the `kibar` program and is not published.

#[cfg(test)]
mod contract;
mod error;
mod export;
mod interface;
mod read;
pub mod sled;

pub use error::{Error, Result};
pub use export::Export;
pub use interface::{Change, Counts, Rows, SourceScope, Store, Summary};
