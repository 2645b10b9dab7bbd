//! `kibar run`: the node, from its start to a clean stop.

mod listeners;
mod progress;
mod upkeep;

use std::path::Path;

use anyhow::{Result, bail};
use kibar_actors::{Engine, Mode};
use kibar_core::config::Config;
use listeners::Listeners;
use log::{error, info, warn};
use progress::Progress;
pub use progress::Summary;
use tokio::signal::unix::{SignalKind, signal};

use crate::connection::{Connection, Holder, find_holder};
use crate::export::schedule;

/// Import the arguments, then crawl until stopped
#[derive(clap::Args)]
pub struct Run {
    /// Feed URLs, OPML files, tables or lists of URLs
    #[arg(value_name = "URL or FILE")]
    pub sources: Vec<String>,
    /// Do one round, print a summary and exit
    #[arg(long)]
    once: bool,
    /// Count healthy sources as due; no other wait is shortened
    #[arg(long)]
    now: bool,
    /// Log every decision of this host's actor; may be repeated
    #[arg(long, value_name = "HOST")]
    trace_host: Vec<String>,
}

impl Run {
    /// Runs the node, calling `import` once the store is open. Returns the summary.
    pub async fn execute(
        &self,
        config: Config,
        read_settings: impl Fn() -> Result<Config, String> + Send + Sync + 'static,
        import: impl AsyncFnOnce(&Connection) -> Result<()>,
    ) -> Result<Summary> {
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut terminate = signal(SignalKind::terminate())?;
        let hangup = signal(SignalKind::hangup())?;
        let path = config.storage.path.clone();
        let mut stop_signal = async || tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} };
        let holder = tokio::select! {
            holder = find_holder(&path) => holder?,
            () = stop_signal() => return Ok(Summary::default()),
        };
        let Holder::We(folder) = holder else {
            bail!("a node is already running on {}; other commands will talk to it", path.display());
        };
        let mode = if self.once { Mode::Round } else { Mode::Serve };
        let engine = tokio::select! {
            engine = Engine::open(config, folder, mode) => engine?,
            () = stop_signal() => return Ok(Summary::default()),
        };
        engine.lifecycle.read_settings_with(read_settings);
        let listeners = match Listeners::start(&engine, self.once) {
            Ok(listeners) => listeners,
            Err(error) => {
                // Otherwise the next start would take this one for a crash.
                engine.lifecycle.stop().await?;
                return Err(error);
            }
        };
        let progress = Progress::start(&engine);
        let worked = tokio::select! {
            worked = self.work(&engine, &path, &listeners, &progress, import) => worked,
            () = upkeep::reload_on(hangup, &engine) => Ok(()),
            () = upkeep::every_minute(&engine) => Ok(()),
            fatal = engine.lifecycle.failure() => Err(fatal.into()),
            () = stop_signal() => Ok(()),
        };
        listeners.withdraw();
        let stopped = engine.lifecycle.stop().await;
        let summary = progress.finish();
        worked?;
        stopped?;
        listeners.stop().await;
        Ok(summary)
    }

    async fn work(
        &self,
        engine: &Engine,
        path: &Path,
        listeners: &Listeners,
        progress: &Progress,
        import: impl AsyncFnOnce(&Connection) -> Result<()>,
    ) -> Result<()> {
        let config = engine.config();
        import(&Connection::Local(Box::new(engine.clone()))).await?;
        let sources: u64 = engine.reads.status().await?.counts.sources.values().sum();
        let user_agent = config.bot.user_agent();
        let api = listeners.api;
        let public = listeners.public.map(|at| at.to_string());
        info!(version = env!("CARGO_PKG_VERSION"), user_agent, sources, data:% = path.display(), api:%, public; "started");
        if config.bot.url.is_none() {
            warn!("bot.url is not set, so the User-Agent does not tell publishers who you are");
        }
        if engine.signer().is_none() {
            info!("requests are not signed; set bot.signing_keys to let sites verify the bot");
        }
        self.trace_host.iter().try_for_each(|host| engine.commands.trace_here(host, true).map(drop))?;
        let due = engine.lifecycle.crawl(self.now).await?;
        if self.once {
            progress.expect(due);
            engine.lifecycle.finish_round().await?;
            return schedule::write_next(engine).await;
        }
        if config.export.dir.is_none() {
            return std::future::pending().await;
        }
        loop {
            tokio::time::sleep(config.export.every.0).await;
            if let Err(cause) = schedule::write_next(engine).await {
                error!(error = format!("{cause:#}"); "the scheduled export failed, and will be tried again");
            }
        }
    }
}
