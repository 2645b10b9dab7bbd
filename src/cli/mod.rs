//! The command line.

mod args;
mod commands;
mod export;
mod import;
mod offline;
mod on_store;
mod paging;
mod patience;
mod robots;
mod rows;
mod run;
mod settings;

pub use args::Cli;
pub use commands::execute;
