//! The default back end: a sled database in the data folder.

mod database;
mod disk;
mod folder;
mod migrate;
mod store;
#[cfg(test)]
mod tests;
mod tree;

pub use disk::sync_all_within;
pub use folder::Folder;
pub use store::SledStore;
