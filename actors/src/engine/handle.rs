//! Starting the actors, and stopping them.

use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use actix::{Actor, Addr, Arbiter, AsyncContext, Context};
use kibar_core::config::Config;
use kibar_core::model::rule::Rule;
use kibar_core::politeness::signing::Signer;
use kibar_core::time::HOUR;
use tokio::sync::{Semaphore, oneshot, watch};

use crate::agenda::Agenda;
use crate::clock::{Clock, wall_clock};
use crate::error::{Error, Result};
use crate::gate::Gate;
use crate::host::Shared;
use crate::inbox::Inbox;
use crate::messages::Fetched;
use crate::net::{Network, Transport};
use crate::node::{Mode, Node, load_signer, random_bytes};
use crate::parser::{Parser, Parsers};
use crate::scheduler::{Drain, Order, Scheduler};
use crate::silence;
use crate::storage::{Storage, Writer};
use crate::store::{Folder, Store};
use crate::stories::{Finish, Stories};

/// How long a stop waits for the requests under way.
const DRAIN_WITHIN: Duration = Duration::from_secs(10);
const MOST_PARSERS: usize = 8;
const DELIVERIES_AT_ONCE: usize = 8;

/// The handle on a node's actors. Any thread may hold a clone.
#[derive(Clone)]
pub struct Engine {
    pub(crate) node: Arc<Node>,
    pub(super) scheduler: Addr<Scheduler>,
    pub(super) parsers: Parsers,
    pub(crate) writer: Writer,
    pub(super) deliveries: Arc<Semaphore>,
    stories: Option<Addr<Stories>>,
    stopping: watch::Sender<bool>,
}

/// What the actors take as parameters, so that tests can run them in virtual time.
pub(crate) struct Parts {
    pub clock: Clock,
    pub transport: Rc<dyn Transport>,
    pub seed: u64,
    /// Without threads, all actors run on the caller's, and the model is reached through `transport` too.
    pub has_threads: bool,
}

impl Engine {
    /// Opens the store and starts the actors, within an actix system. No source is polled before [`Self::crawl`].
    pub async fn open(config: Config, folder: Folder, mode: Mode) -> Result<Self> {
        let (transport, seed) = (Rc::new(Network::guarded(&config)?), u64::from_le_bytes(random_bytes()));
        let store = Store::open(folder, config.storage.cache.0)?;
        Self::assemble(config, store, mode, Parts { clock: Clock::new(wall_clock), transport, seed, has_threads: true })
            .await
    }

    pub(crate) async fn assemble(config: Config, store: Store, mode: Mode, parts: Parts) -> Result<Self> {
        let (meta, Parts { clock, transport, seed, has_threads }) = (store.meta(), parts);
        let recovered_at = if meta.is_open { clock.now() } else { meta.recovered_at.min(clock.now()) };
        if meta.is_open {
            log::warn!(rule:% = Rule::Restart; "the last stop was not clean, so each host first waits one full gap");
        }
        let (signer, jitter) = (load_signer(&config)?, Mutex::new(fastrand::Rng::with_seed(seed)));
        let (fatal, stats, traced, queued) = Default::default();
        let node =
            Arc::new(Node { config, mode, store, clock, signer, recovered_at, fatal, stats, traced, queued, jitter });

        let thread =
            |is_wanted: bool| if has_threads && is_wanted { Arbiter::new().handle() } else { Arbiter::current() };
        let scheduler = Context::<Scheduler>::new();
        let (gathered, permits) = (Arc::default(), node.config.network.max_in_flight.get().into());
        let storage =
            Storage { node: node.clone(), scheduler: scheduler.address().recipient(), gathered: Arc::clone(&gathered) };
        let storage = Storage::start_in_arbiter(&thread(true), |_| storage);
        let inbox = Inbox { gathered, storage: storage.clone().recipient(), permits };
        let cores = std::thread::available_parallelism().map_or(1, usize::from).min(MOST_PARSERS);
        let parsers = (0..if mode == Mode::Command { 1 } else { cores }).map(|_| {
            let load = Arc::<AtomicUsize>::default();
            let parser = Parser { node: node.clone(), storage: inbox.clone(), load: load.clone() };
            (Parser::start_in_arbiter(&thread(mode != Mode::Command), |_| parser), load)
        });
        let parsers = Parsers(parsers.collect());
        let to_parsers = parsers.clone();
        let pass_on = Box::new(move |fetched: Fetched| match fetched.status() {
            Some(200..300) => to_parsers.parse(fetched),
            _ => inbox.put(fetched),
        });
        let shared = Rc::new(Shared {
            node: node.clone(),
            gate: Gate::new(node.clone()),
            transport: transport.clone(),
            pass_on,
        });
        let scheduler = scheduler.run(Scheduler::new(shared, storage.clone().recipient()));

        let (writer, deliveries) = (Writer(storage.recipient()), Semaphore::new(DELIVERIES_AT_ONCE).into());
        let stories = (node.config.stories.enabled && mode != Mode::Command).then(|| {
            let (node, writer) = (node.clone(), writer.clone());
            if !has_threads {
                return Stories::new(node, writer, Some(transport)).start();
            }
            Stories::start_in_arbiter(&thread(true), move |_| {
                let transport = Network::direct(&node.config).ok().map(|network| Rc::new(network) as Rc<dyn Transport>);
                Stories::new(node, writer, transport)
            })
        });
        let engine = Self { node, scheduler, parsers, writer, deliveries, stories, stopping: Default::default() };
        let epoch = if meta.epoch == 0 { new_epoch() } else { meta.epoch };
        let mark = engine.writer.write(move |txn| {
            (txn.meta.epoch, txn.meta.recovered_at) = (epoch, recovered_at);
            Ok(())
        });
        mark.await.map(|()| engine)
    }

    /// Notes on disk that requests are about to be sent, so that the next start can tell if this one ends uncleanly.
    pub(super) async fn before_sending(&self) -> Result<()> {
        let mark = self.writer.write(|txn| {
            txn.must_flush = !std::mem::replace(&mut txn.meta.is_open, true);
            Ok(())
        });
        mark.await
    }

    /// Begins to poll. With `forced`, healthy sources count as due. Returns how many sources are due.
    pub async fn crawl(&self, forced: bool) -> Result<usize> {
        if let Some(low) = self.disk_problem().filter(|_| self.node.mode == Mode::Round) {
            return Err(Error::Refused(low));
        }
        self.before_sending().await?;
        self.scheduler.send(Order::Begin).await?;
        let agenda = self.read(move |node| Agenda::read(node, forced)).await?;
        let now = self.node.clock.now();
        let due = agenda.slots.iter().filter(|slot| slot.at <= now).count();
        for host in agenda.strays.clone() {
            self.writer.write(move |txn| txn.rehome(&host)).await?;
        }
        self.read(silence::report).await?;
        self.scheduler.send(Order::Crawl(agenda)).await?;
        if self.node.mode == Mode::Serve {
            let engine = self.clone();
            self.until_stopping(async move {
                loop {
                    tokio::time::sleep(HOUR).await;
                    engine.node.or_fail(engine.read(silence::report).await);
                }
            });
        }
        Ok(due)
    }

    fn until_stopping(&self, work: impl Future<Output = ()> + 'static) {
        let engine = self.clone();
        actix::spawn(async move {
            tokio::select! {
                () = work => {}
                () = engine.stopping() => {}
            }
        });
    }

    /// Runs a long read of the store on a thread where it holds up no actor.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Node) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let node = self.node.clone();
        tokio::task::spawn_blocking(move || read(&node)).await.map_err(|error| Error::Store(error.to_string()))?
    }

    /// Waits until nothing is due and no host is at work.
    pub async fn quiet(&self) -> Result<()> {
        let (waiter, quiet) = oneshot::channel();
        self.scheduler.do_send(Order::AwaitQuiet(waiter));
        tokio::select! {
            quiet = quiet => Ok(quiet?),
            fatal = self.failure() => Err(fatal),
        }
    }

    /// Waits for the end of a single round, and of its stories.
    pub async fn finish_round(&self) -> Result<()> {
        self.quiet().await?;
        match &self.stories {
            Some(stories) => stories.send(Finish).await?,
            None => Ok(()),
        }
    }

    /// Waits for the error that ends the run, such as a failed write.
    pub async fn failure(&self) -> Error {
        let mut fatal = self.node.fatal.subscribe();
        fatal.wait_for(Option::is_some).await.ok().and_then(|fatal| fatal.clone()).unwrap_or(Error::Stopping)
    }

    /// Waits until [`Self::stop`] is called.
    pub async fn stopping(&self) {
        let _ = self.stopping.subscribe().wait_for(|is_stopping| *is_stopping).await;
    }

    /// Sends nothing more, stores what is under way, and flushes.
    pub async fn stop(&self) -> Result<()> {
        self.stopping.send_replace(true);
        let is_drained = tokio::time::timeout(DRAIN_WITHIN, self.scheduler.send(Drain)).await.is_ok();
        let close = self.writer.write(move |txn| {
            // A request that was cut off left no trace, so the next start must be as careful as after a kill.
            (txn.meta.is_open, txn.must_flush) = (!is_drained, true);
            Ok(())
        });
        close.await
    }

    pub fn config(&self) -> &Config {
        &self.node.config
    }

    pub fn signer(&self) -> Option<&Signer> {
        self.node.signer.as_ref()
    }

    /// What is wrong with the disk, if it has less room than `storage.min_free`.
    pub fn disk_problem(&self) -> Option<String> {
        let (free, min_free) = (self.node.store.folder.free_bytes(), self.node.config.storage.min_free);
        (free < min_free.0)
            .then(|| format!("only {} MB of disk are free, and storage.min_free is {min_free}", free / 1_000_000))
    }
}

pub(super) fn new_epoch() -> u64 {
    u64::from_le_bytes(random_bytes()).max(1)
}
