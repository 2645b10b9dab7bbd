//! Kibar, a polite crawler engine for feed readers and news apps.

mod api;
mod cli;
mod connection;
mod demo;
mod draft;
mod export;
mod failure;
mod files;
mod logging;
mod output;
mod run;
mod web;

use std::io::Write;
use std::process::exit;

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let cli = cli::Cli::parse();
    logging::init(cli.log_format, cli.default_log_level());
    // Each request in flight is a descriptor. Where this fails, the usual limit still serves the default settings.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });

    // The store is flushed by now. Exiting from here leaves no thread to wait on a disk that has failed.
    actix_rt::System::new().block_on(async {
        let Err(error) = cli::execute(cli).await else { exit(0) };
        let code = failure::exit_code(&error);
        if code != 0 {
            let _ = writeln!(std::io::stderr(), "kibar: {}", logging::escaped(&format!("{error:#}")));
        }
        exit(code)
    })
}
