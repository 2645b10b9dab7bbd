//! The command line.

mod args;
mod commands;
mod export;
mod import;
mod offline;
mod paging;
mod rows;
mod settings;

pub use args::Cli;
pub use commands::execute;
