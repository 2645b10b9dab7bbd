//! The crawl: the scheduler, the hosts, their fetches, the parsers and storage.

pub mod agenda;
mod fetch;
pub mod gate;
pub mod host;
pub mod inbox;
pub mod messages;
pub mod parser;
pub mod scheduler;
pub mod storage;
pub mod waiting_commands;
pub mod writer;
