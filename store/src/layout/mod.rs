//! How the data lies in an ordered map of bytes. Both back ends keep this same map, so a backup fits either.
//! `docs/architecture.md` has the layout.

pub mod backup;
pub mod chunks;
pub mod codec;
pub mod commit;
pub mod history;
mod journal;
pub mod key;
pub mod keys;
pub mod listing;
pub mod load;
pub mod migrate;
pub mod rows;
mod sequence;
mod tables;
pub mod tree;
pub mod verify;
pub mod view;

/// The version of the layout, which data folders, schemas and backups state.
pub const FORMAT: u32 = 3;
