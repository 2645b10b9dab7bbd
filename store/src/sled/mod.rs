//! The default back end: a sled database in the data folder.

mod database;
mod files;
mod migrate;
mod store;
#[cfg(test)]
mod tests;
mod tree;

pub use store::SledStore;
