//! Beginning to crawl, waiting for the crawl, and stopping it.

use std::sync::Arc;
use std::time::Duration;

use actix::Addr;
use kibar_core::model::mode::Mode;
use kibar_core::outcome::{self, run};
use kibar_core::time::HOUR;
use kibar_store::Store;
use tokio::sync::oneshot;

use super::background::in_background;
use super::health::Health;
use crate::clock::Clock;
use crate::crawl::agenda::Agenda;
use crate::crawl::scheduler::{Drain, Order, Scheduler};
use crate::crawl::writer::Writer;
use crate::error::{Error, Result};
use crate::settings::LiveSettings;
use crate::shutdown::Shutdown;
use crate::stories::{Finish, Stories};
use crate::webhook::{Deliver, Webhook};

/// How long a stop waits for the requests under way.
const DRAIN_WITHIN: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Lifecycle {
    pub(super) store: Arc<dyn Store>,
    pub(super) settings: LiveSettings,
    pub(super) clock: Clock,
    pub(super) health: Health,
    pub(super) writer: Writer,
    pub(super) scheduler: Addr<Scheduler>,
    pub(super) stories: Option<Addr<Stories>>,
    pub(super) webhook: Option<Addr<Webhook>>,
    pub(crate) shutdown: Shutdown,
}

impl Lifecycle {
    /// Begins to poll. With `forced`, healthy sources count as due. Returns how many sources are due.
    pub async fn crawl(&self, forced: bool) -> Result<usize> {
        if let Some(low) = self.health.disk_problem().filter(|_| self.settings.mode == Mode::Round) {
            return Err(Error::Refused(low));
        }
        self.scheduler.send(Order::Begin).await?;
        let settings = self.settings.get();
        let now = self.clock.now();
        let agenda = in_background(&self.store, move |store| Agenda::read(&**store, &settings, forced, now)).await?;
        let due = agenda.slots.iter().filter(|slot| slot.at <= now).count();
        for host in agenda.former_owners.clone() {
            self.writer.apply(move |state, context| outcome::reassign_queue(state, context, &host)).await?;
        }
        self.health.log_silent_hosts().await?;
        self.scheduler.send(Order::Crawl(agenda)).await?;
        if self.settings.mode == Mode::Serve {
            actix::spawn(self.clone().log_silent_hosts_hourly());
        }
        Ok(due)
    }

    async fn log_silent_hosts_hourly(self) {
        while tokio::time::timeout(HOUR, self.shutdown.requested()).await.is_err() {
            self.shutdown.on_error(self.health.log_silent_hosts().await);
        }
    }

    /// Waits until nothing is due and no host is at work.
    pub async fn quiet(&self) -> Result<()> {
        let (waiter, quiet) = oneshot::channel();
        self.scheduler.do_send(Order::AwaitQuiet(waiter));
        tokio::select! {
            quiet = quiet => Ok(quiet?),
            failure = self.failure() => Err(failure),
        }
    }

    /// Waits for the end of a single round, of its stories, and of their delivery to the webhook.
    pub async fn finish_round(&self) -> Result<()> {
        self.quiet().await?;
        if let Some(stories) = &self.stories {
            stories.send(Finish).await??;
        }
        if let Some(webhook) = &self.webhook {
            webhook.send(Deliver).await??;
        }
        Ok(())
    }

    /// Waits for the error that ends the run, such as a failed write.
    pub async fn failure(&self) -> Error {
        self.shutdown.failed().await
    }

    /// Sends nothing more, stores what is under way, and brings it to the disk.
    pub async fn stop(&self) -> Result<()> {
        self.shutdown.request();
        let is_drained = tokio::time::timeout(DRAIN_WITHIN, self.scheduler.send(Drain)).await.is_ok();
        // A request that was cut off left no trace, so the next start must be as careful as after a kill.
        self.writer.apply(move |state, _| run::set_open(state, !is_drained)).await?;
        self.save_minutes().await?;
        self.writer.sync().await
    }

    /// Stores what the charts show, so that it outlives a restart.
    pub async fn save_minutes(&self) -> Result<()> {
        let stats = self.health.stats();
        if stats.minutes.is_empty() {
            return Ok(());
        }
        let minutes = stats.all_minutes();
        self.writer
            .apply(move |state, _| {
                if state.minutes.get(&()) != Some(&minutes) {
                    state.minutes.put((), minutes.clone());
                }
            })
            .await
    }
}
