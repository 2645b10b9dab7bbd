//! The default back end: a sled database in the data folder. `docs/architecture.md` has the layout.

mod backup;
mod chunks;
mod codec;
mod commit;
mod database;
mod disk;
mod folder;
mod hosts;
mod key;
mod keys;
mod load;
mod migrate;
mod rows;
mod sequence;
mod store;
#[cfg(test)]
mod tests;
mod tree;
mod verify;
mod view;

pub use backup::is_backup;
pub use disk::sync_all_within;
pub use folder::Folder;
pub use store::SledStore;
