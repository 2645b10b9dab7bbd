//! Starting the crawl's actors, each on its thread.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use actix::{Actor, Addr, AsyncContext, Context, Recipient};
use kibar_core::model::mode::Mode;
use tokio::sync::oneshot;

use super::admission::Admission;
use super::fetch_threads::{FetchThread, FetchThreads};
use super::host::HostServices;
use super::inbox::Inbox;
use super::loader::Loader;
use super::memory::Memory;
use super::messages::Ping;
use super::parser::{Parser, Parsers};
use super::permits::Permits;
use super::scheduler::{Order, Scheduler};
use super::storage::Storage;
use super::waiting_commands::WaitingCommands;
use super::writer::Writer;
use crate::environment::Environment;
use crate::error::Result;
use crate::node::Node;
use crate::shutdown::Shutdown;

const MOST_PARSERS: usize = 8;
const MOST_FETCH_THREADS: usize = 8;
const DESCRIPTORS_PER_THREAD: usize = 4;

/// The ways into a running crawl.
pub struct Crawl {
    pub scheduler: Addr<Scheduler>,
    pub parsers: Parsers,
    pub writer: Writer,
    pub memory: Memory,
    pub waiting_commands: Arc<WaitingCommands>,
    /// The actors that must answer for the node to be healthy, with their names.
    pub vital: Vec<(&'static str, Recipient<Ping>)>,
}

impl Crawl {
    /// The scheduler and the hosts run on the caller's thread.
    pub fn start(node: &Arc<Node>, environment: &Environment) -> Self {
        let network = &node.config().network;
        let scheduler = Context::<Scheduler>::new();
        let gathered = Arc::default();
        let waiting_commands = Arc::new(WaitingCommands::new(node.leases.clone()));
        let storage = Storage {
            node: node.clone(),
            scheduler: scheduler.address().recipient(),
            gathered: Arc::clone(&gathered),
            waiting_commands: waiting_commands.clone(),
        };
        let storage = Storage::start_in_arbiter(&environment.new_thread(), |_| storage);

        let fetch_threads = start_fetch_threads(node, environment);
        let mut vital = Vec::from_iter(fetch_threads.others.iter().map(|thread| ("fetch", thread.clone().recipient())));
        let descriptors = environment.descriptors.saturating_sub(DESCRIPTORS_PER_THREAD * fetch_threads.others.len());
        let permits = Permits::new(network, descriptors);
        let inbox = Inbox { gathered, storage: storage.clone().recipient(), permits: permits.quick() };
        let memory = Memory::new(network.max_memory.0);
        let parsers = start_parsers(node, environment, &inbox, &memory);
        let services = HostServices {
            node: node.clone(),
            loader: Loader::start(node.clone(), &environment.new_thread()),
            kept_connections: permits.kept_connections.clone(),
            platforms: Default::default(),
            admission: Admission::new(node, permits),
            memory: memory.clone(),
            fetch_threads,
            parsers: parsers.clone(),
            storage: inbox,
            scheduler: scheduler.address().recipient(),
        };
        let scheduler = scheduler.run(Scheduler::new(Rc::new(services), storage.clone().recipient()));

        vital.extend([("scheduler", scheduler.clone().recipient()), ("storage", storage.clone().recipient())]);
        vital.extend(parsers.0.iter().map(|(parser, _)| ("parser", parser.clone().recipient())));
        let writer = Writer { storage: storage.recipient(), leases: node.leases.clone() };
        Self { scheduler, parsers, writer, memory, waiting_commands, vital }
    }

    /// Waits until nothing is due and no host is at work.
    pub async fn quiet(&self, shutdown: &Shutdown) -> Result<()> {
        let (waiter, quiet) = oneshot::channel();
        self.scheduler.do_send(Order::AwaitQuiet(waiter));
        tokio::select! {
            quiet = quiet => Ok(quiet?),
            failure = shutdown.failed() => Err(failure),
        }
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

fn start_fetch_threads(node: &Node, environment: &Environment) -> FetchThreads {
    let mut threads =
        FetchThreads { own: FetchThread { transport: environment.transport.clone() }, others: Vec::new() };
    let Some(network) = &environment.network else { return threads };
    if node.settings.mode == Mode::Command {
        return threads;
    }
    let wanted = node.config().network.threads.map_or(cores().min(MOST_FETCH_THREADS), |count| count.get().into());
    // Threads take at most a quarter of the descriptors.
    for _ in 1..wanted.min(environment.descriptors / 4 / DESCRIPTORS_PER_THREAD) {
        let network = network.clone();
        let actor = |_: &mut _| FetchThread { transport: Rc::new(network) };
        threads.others.push(FetchThread::start_in_arbiter(&environment.new_thread(), actor));
    }
    threads
}

/// A command parses so little that one parser is enough.
fn start_parsers(node: &Arc<Node>, environment: &Environment, inbox: &Inbox, memory: &Memory) -> Parsers {
    let start = |long_parser: Option<Addr<Parser>>| {
        let load = Arc::<AtomicUsize>::default();
        let parser = Parser {
            node: node.clone(),
            storage: inbox.clone(),
            load: load.clone(),
            memory: memory.clone(),
            long_parser,
        };
        (Parser::start_in_arbiter(&environment.new_thread(), |_| parser), load)
    };
    let first = start(None);
    if node.settings.mode == Mode::Command {
        return Parsers(vec![first]);
    }
    let (long_parser, _) = first;
    Parsers((0..cores().min(MOST_PARSERS)).map(|_| start(Some(long_parser.clone()))).collect())
}
