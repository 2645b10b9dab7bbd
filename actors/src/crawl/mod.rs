//! The crawl: the scheduler, the hosts, their fetches, the parsers and storage.

pub mod admission;
pub mod agenda;
mod disk;
mod fetch;
pub mod fetch_threads;
pub mod host;
pub mod inbox;
mod loader;
pub mod memory;
pub mod messages;
mod offline;
pub mod parser;
pub mod permits;
pub mod receive;
pub mod scheduler;
mod start;
pub mod storage;
pub mod waiting_commands;
pub mod writer;

pub use start::Crawl;
