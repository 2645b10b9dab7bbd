//! Starting the actors.

mod parts;

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use actix::{Actor, Addr, Arbiter, ArbiterHandle, AsyncContext, Context, Recipient};
use kibar_core::config::Config;
use kibar_core::model::mode::Mode;
use kibar_core::model::rule::Rule;
use kibar_core::outcome::run;
use kibar_core::time::{Jitter, Time};
use kibar_store::Folder;

use crate::cluster::coordinator::Coordinator;
use crate::cluster::renewal::Renewal;
use crate::crawl::fetch_threads::{FetchThread, FetchThreads};
use crate::crawl::gate::Gate;
use crate::crawl::host::HostServices;
use crate::crawl::inbox::Inbox;
use crate::crawl::memory::Memory;
use crate::crawl::messages::Ping;
use crate::crawl::parser::{Parser, Parsers};
use crate::crawl::permits::Permits;
use crate::crawl::scheduler::Scheduler;
use crate::crawl::storage::Storage;
use crate::crawl::waiting_commands::WaitingCommands;
use crate::crawl::writer::Writer;
use crate::engine::environment::Environment;
use crate::engine::handle::Engine;
use crate::error::{Error, Result};
use crate::net::{Network, Transport};
use crate::observe::monitor::Monitor;
use crate::random::JitterSource;
use crate::settings::{LiveSettings, Settings, load_signer};
use crate::shutdown::Shutdown;
use crate::stored_hosts;
use crate::stories::{Stories, StoryServices};
use crate::webhook::{Sender, Webhook};

const MOST_PARSERS: usize = 8;
const MOST_FETCH_THREADS: usize = 8;
const DESCRIPTORS_PER_THREAD: usize = 4;

/// What the parts are made from. It lives only while they are being made.
struct Assembly {
    environment: Environment,
    settings: LiveSettings,
    jitter: JitterSource,
    monitor: Arc<Monitor>,
    shutdown: Shutdown,
    waiting_commands: Arc<WaitingCommands>,
    memory: Memory,
}

struct CrawlActors {
    scheduler: Addr<Scheduler>,
    parsers: Parsers,
    writer: Writer,
    /// The actors that must answer for the node to be healthy, with their names.
    vital: Vec<(&'static str, Recipient<Ping>)>,
}

impl Engine {
    /// Opens the store and starts the actors, within an actix system. No source is polled before
    /// [`Lifecycle::crawl`].
    pub async fn open(config: Config, folder: Folder, mode: Mode) -> Result<Self> {
        let environment = Environment::real(&config, folder, mode).await?;
        Self::start(config, mode, environment)
    }

    pub(crate) fn start(config: Config, mode: Mode, environment: Environment) -> Result<Self> {
        let Environment { store, clock, share, .. } = &environment;
        let settings = LiveSettings::new(Settings {
            signer: load_signer(&config)?.map(Arc::new),
            former_owners: stored_hosts::former_owners(&**store, &config, clock.now())?.into(),
            config: config.into(),
            mode,
            recovered_at: Time::default(),
            is_sending: true,
        });
        let shutdown = Shutdown::new(share.clone());
        let renewal = join_cluster(&environment, &settings, &shutdown)?;
        record_start(&environment, &settings)?;
        let monitor = Arc::<Monitor>::default();
        monitor.stats().earlier_minutes = store.read(|state| state.minutes.get(&()).cloned())?.unwrap_or_default();
        let assembly = Assembly {
            jitter: JitterSource::new(environment.seed),
            memory: Memory::new(settings.config().network.max_memory.0),
            waiting_commands: Arc::new(WaitingCommands::new(share.clone())),
            environment,
            settings,
            monitor,
            shutdown,
        };
        let crawl = assembly.start_crawl_actors();
        if let Some(renewal) = renewal {
            assembly.start_coordinator(renewal, &crawl);
        }
        let stories = assembly.start_stories(&crawl.writer);
        let webhook = assembly.start_webhook(&crawl.writer);
        Ok(assembly.into_engine(crawl, stories, webhook))
    }
}

/// Does nothing for a node that has its store to itself.
fn join_cluster(environment: &Environment, settings: &LiveSettings, shutdown: &Shutdown) -> Result<Option<Renewal>> {
    let Some(cluster) = environment.share.cluster() else { return Ok(None) };
    let renewal = Renewal { cluster: cluster.clone(), settings: settings.clone(), clock: environment.clock.clone() };
    renewal.join()?;
    renewal.clone().start(shutdown.clone());
    Ok(Some(renewal))
}

/// Notes in the store that a run has begun, and in the settings when the node last came back from an unclean stop.
fn record_start(environment: &Environment, live_settings: &LiveSettings) -> Result<()> {
    let settings = live_settings.get();
    let context = settings.context(&environment.clock, Jitter::default());
    let (last_run, _) = environment.store.write(|state| Ok::<_, Error>(run::start(state, &context)))?;
    if last_run.is_open {
        log::warn!(rule:% = Rule::Restart; "the last stop was not clean, so each host first waits one full gap");
    }
    live_settings.set(Settings { recovered_at: last_run.recovered_at, ..Settings::clone(&settings) });
    Ok(())
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn direct_network(settings: &LiveSettings) -> Rc<dyn Transport> {
    Rc::new(Network::direct(&settings.config()).expect("the same settings have made the crawl's network"))
}

impl Assembly {
    fn new_thread(&self) -> ArbiterHandle {
        if self.environment.has_threads { Arbiter::new().handle() } else { Arbiter::current() }
    }

    fn start_crawl_actors(&self) -> CrawlActors {
        let Environment { store, clock, share, .. } = &self.environment;
        let scheduler = Context::<Scheduler>::new();
        let gathered = Arc::default();
        let storage = Storage {
            store: store.clone(),
            settings: self.settings.clone(),
            clock: clock.clone(),
            jitter: self.jitter.clone(),
            monitor: self.monitor.clone(),
            shutdown: self.shutdown.clone(),
            share: share.clone(),
            scheduler: scheduler.address().recipient(),
            gathered: Arc::clone(&gathered),
            waiting_commands: self.waiting_commands.clone(),
        };
        let storage = Storage::start_in_arbiter(&self.new_thread(), |_| storage);
        let fetch_threads = self.start_fetch_threads();
        let mut vital = Vec::from_iter(fetch_threads.others.iter().map(|thread| ("fetch", thread.clone().recipient())));
        let descriptors =
            self.environment.descriptors.saturating_sub(DESCRIPTORS_PER_THREAD * fetch_threads.others.len());
        let permits = Permits::new(&self.settings.config().network, descriptors);
        let inbox = Inbox { gathered, storage: storage.clone().recipient(), permits: permits.quick() };
        let parsers = self.start_parsers(&inbox);
        let services = HostServices {
            settings: self.settings.clone(),
            clock: clock.clone(),
            jitter: self.jitter.clone(),
            store: store.clone(),
            monitor: self.monitor.clone(),
            shutdown: self.shutdown.clone(),
            share: share.clone(),
            kept_connections: permits.kept_connections.clone(),
            gate: Gate::new(&self.settings.get(), permits, clock.clone(), store.clone(), self.monitor.clone()),
            memory: self.memory.clone(),
            fetch_threads,
            parsers: parsers.clone(),
            storage: inbox,
            scheduler: scheduler.address().recipient(),
        };
        let scheduler = scheduler.run(Scheduler::new(Rc::new(services), storage.clone().recipient()));
        vital.extend([("scheduler", scheduler.clone().recipient()), ("storage", storage.clone().recipient())]);
        vital.extend(parsers.0.iter().map(|(parser, _)| ("parser", parser.clone().recipient())));
        CrawlActors { scheduler, parsers, writer: Writer { storage: storage.recipient(), share: share.clone() }, vital }
    }

    fn start_coordinator(&self, renewal: Renewal, crawl: &CrawlActors) {
        let coordinator = Coordinator {
            renewal,
            store: self.environment.store.clone(),
            scheduler: crawl.scheduler.clone(),
            storage: crawl.writer.storage.clone(),
        };
        coordinator.start(self.shutdown.clone());
    }

    fn start_fetch_threads(&self) -> FetchThreads {
        let own = FetchThread { transport: self.environment.transport.clone() };
        let Some(network) = self.environment.network.as_ref().filter(|_| self.settings.mode != Mode::Command) else {
            return FetchThreads { own, others: Vec::new() };
        };
        let wanted =
            self.settings.config().network.threads.map_or(cores().min(MOST_FETCH_THREADS), |count| count.get().into());
        // Threads take at most a quarter of the descriptors.
        let count = wanted.min(self.environment.descriptors / 4 / DESCRIPTORS_PER_THREAD);
        let start = |network: Network| {
            FetchThread::start_in_arbiter(&self.new_thread(), |_| FetchThread { transport: Rc::new(network) })
        };
        FetchThreads { own, others: (1..count).map(|_| start(network.clone())).collect() }
    }

    /// A command parses so little that it needs no thread for it.
    fn start_parsers(&self, inbox: &Inbox) -> Parsers {
        let start_on = |thread: ArbiterHandle, long_parser: Option<Addr<Parser>>| {
            let load = Arc::<AtomicUsize>::default();
            let parser = Parser {
                store: self.environment.store.clone(),
                settings: self.settings.clone(),
                shutdown: self.shutdown.clone(),
                storage: inbox.clone(),
                load: load.clone(),
                memory: self.memory.clone(),
                long_parser,
            };
            (Parser::start_in_arbiter(&thread, |_| parser), load)
        };
        if self.settings.mode == Mode::Command {
            return Parsers(vec![start_on(Arbiter::current(), None)]);
        }
        let (long_parser, _) = start_on(self.new_thread(), None);
        Parsers(
            (0..cores().min(MOST_PARSERS)).map(|_| start_on(self.new_thread(), Some(long_parser.clone()))).collect(),
        )
    }

    fn start_stories(&self, writer: &Writer) -> Option<Addr<Stories>> {
        if !self.settings.config().stories.enabled || self.settings.mode == Mode::Command {
            return None;
        }
        let services = StoryServices {
            store: self.environment.store.clone(),
            writer: writer.clone(),
            settings: self.settings.clone(),
            clock: self.environment.clock.clone(),
            jitter: self.jitter.clone(),
            share: self.environment.share.clone(),
        };
        let shutdown = self.shutdown.clone();
        if !self.environment.has_threads {
            return Some(Stories::new(services, shutdown, self.environment.transport.clone()).start());
        }
        Some(Stories::start_in_arbiter(&self.new_thread(), move |_| {
            let network = direct_network(&services.settings);
            Stories::new(services, shutdown, network)
        }))
    }

    fn start_webhook(&self, writer: &Writer) -> Option<Addr<Webhook>> {
        let settings = self.settings.clone();
        let url = settings.config().webhook.url.as_deref().cloned().filter(|_| settings.mode != Mode::Command);
        let key = settings.config().webhook.key();
        let (url, key) = url.zip(key)?;
        let store = self.environment.store.clone();
        let clock = self.environment.clock.clone();
        let share = self.environment.share.clone();
        let writer = writer.clone();
        let shutdown = self.shutdown.clone();
        let new_actor = move |transport| Webhook {
            sender: Rc::new(Sender { url, key, transport, store, writer, settings, clock, share }),
            shutdown,
        };
        if !self.environment.has_threads {
            return Some(new_actor(self.environment.transport.clone()).start());
        }
        let settings = self.settings.clone();
        Some(Webhook::start_in_arbiter(&self.new_thread(), move |_| new_actor(direct_network(&settings))))
    }
}
