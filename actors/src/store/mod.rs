//! The sled database: its keys, its values, and atomic batches over them. `docs/architecture.md` has the layout.

mod backup;
mod batch;
mod codec;
mod db;
mod export;
mod folder;
pub mod keys;
pub mod values;
mod verify;

pub use backup::is_backup;
pub use batch::Batch;
pub use db::{FINGERPRINTS_PER_CHUNK, Read, Store};
pub use export::Export;
pub use folder::Folder;
