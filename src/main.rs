//! Kibar, a polite crawler engine for feed readers and news apps.

mod api;
mod cli;
mod connection;
mod console;
mod demo;
mod draft;
mod export;
mod failure;
mod files;
mod logging;
mod output;
mod run;
mod server;
mod stderr;
mod web;

use std::process::exit;

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    let cli = cli::Cli::parse();
    logging::init(cli.log_format, cli.default_log_level());
    // Each request in flight is a descriptor. Where this fails, the node sends less at once.
    let files = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files });
    let _flushes_after_a_panic = stderr::FlushOnDrop;
    // The store is flushed by now. Exiting from here leaves no thread to wait on a disk that has failed.
    actix_rt::System::new().block_on(async {
        let failure = cli::execute(cli).await.err();
        let code = failure.as_ref().map_or(0, failure::exit_code);
        if let Some(error) = failure
            && code != 0
        {
            stderr::write(format!("kibar: {}\n", logging::escaped(&format!("{error:#}"))).into());
        }
        stderr::flush_unless_stalled();
        exit(code)
    })
}
