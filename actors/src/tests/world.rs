//! One store, and the lives of the nodes that run on it.

use std::collections::BTreeSet;
use std::process::Command;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use kibar_core::config::Config;
use kibar_core::model::ids::SourceId;
use kibar_core::model::records::{Entry, Subscription};
use kibar_core::parse::list::Listed;
use kibar_core::sources::source::Source;
use kibar_core::time::Time;
use kibar_store::postgres::PostgresStore;
use kibar_store::sled::SledStore;
use kibar_store::{Change, SourceScope, Store};
use tempfile::TempDir;
use tokio::time::Instant;

use super::web::Web;
use crate::clock::Clock;
use crate::environment::Environment;
use crate::net::Transport;
use crate::{Engine, Folder, Mode};

pub struct World {
    pub web: Rc<Web>,
    pub transport: Rc<dyn Transport>,
    pub config: Config,
    pub store: Arc<dyn Store>,
    /// How far the node's wall clock is wrong, in seconds.
    pub skew: Arc<AtomicI64>,
    /// The same as `store`, unless that is in PostgreSQL.
    pub sled: Option<Arc<SledStore>>,
    pub folder: TempDir,
}

/// Makes a database on the server that the `PG` variables name, and returns its URL.
pub fn new_database() -> String {
    let name = format!("kibar_test_{:x}", fastrand::u64(..));
    assert!(Command::new("createdb").arg(&name).status().unwrap().success());
    let [user, password, port] = ["PGUSER", "PGPASSWORD", "PGPORT"].map(|name| std::env::var(name).expect(name));
    format!("postgres://{user}:{password}@127.0.0.1:{port}/{name}")
}

/// No pages or icons are fetched, unless `settings` says otherwise.
pub fn with_test_defaults(settings: &str) -> String {
    let mut settings = format!("storage.min_free = '0B'\n{settings}");
    for (key, value) in [("pages", "'never'"), ("icons", "false")] {
        if !settings.contains(&format!("policy.{key} ")) {
            settings.insert_str(0, &format!("policy.{key} = {value}\n"));
        }
    }
    settings
}

impl World {
    /// With `KIBAR_TEST_POSTGRES` set, the store is a new database.
    pub fn new(settings: &str) -> Self {
        let settings = with_test_defaults(settings);
        let web = Rc::new(Web::default());
        let folder = tempfile::tempdir().unwrap();
        web.calendar.set(Time::from_secs(20_000 * 86_400), false);
        let locked = Folder::lock(folder.path()).unwrap().unwrap();
        let mut sled = None;
        let store: Arc<dyn Store> = if std::env::var_os("KIBAR_TEST_POSTGRES").is_some() {
            Arc::new(PostgresStore::open(&new_database().parse().unwrap(), locked).unwrap())
        } else {
            sled.insert(Arc::new(SledStore::open(locked, 256 << 20).unwrap())).clone()
        };
        Self {
            transport: web.clone(),
            web,
            config: Config::parse(&settings).unwrap(),
            store,
            skew: Arc::default(),
            sled,
            folder,
        }
    }

    pub fn now(&self) -> Time {
        self.web.calendar.now()
    }

    /// Lets time pass while no node runs.
    pub fn pass(&self, span: Duration) {
        self.web.calendar.set(self.now() + span, false);
    }

    /// Runs a node, and kills it half a second after `life` has ended. sled flushes that often, so the kill loses all
    /// that was not synced in that time. PostgreSQL loses no commit.
    pub fn live_until_killed<T>(&self, mode: Mode, life: impl AsyncFnOnce(&Engine) -> T) -> T {
        let value = self.live_until_dropped(mode, async |engine| {
            let value = life(engine).await;
            self.sled.iter().for_each(|sled| sled.flush_for_the_last_time());
            tokio::time::sleep(Duration::from_millis(500)).await;
            value
        });
        self.sled.iter().for_each(|sled| sled.lose_what_was_not_flushed().unwrap());
        value
    }

    fn live_until_dropped<T>(&self, mode: Mode, life: impl AsyncFnOnce(&Engine) -> T) -> T {
        let paused = || tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        actix::System::with_tokio_rt(paused).block_on(async {
            let began = self.now();
            let since = Instant::now();
            let skew = self.skew.clone();
            self.web.calendar.set(began, true);
            let wall = move || {
                Time::from_micros((began + since.elapsed()).micros() + skew.load(Ordering::Relaxed) * 1_000_000)
            };
            let environment = Environment {
                store: self.store.clone(),
                leases: Default::default(),
                data_folder: self.folder.path().to_owned(),
                clock: Clock::new(wall),
                transport: self.transport.clone(),
                network: None,
                seed: began.secs() as u64,
                descriptors: usize::MAX,
                has_threads: false,
            };
            let engine = Engine::start(self.config.clone(), mode, environment).unwrap();
            let value = life(&engine).await;
            assert_eq!(engine.node.shutdown.failure().map(|error| error.to_string()), None);
            self.web.calendar.set(self.now(), false);
            value
        })
    }

    /// Runs a node, stops it cleanly, and checks the store.
    pub fn live<T>(&self, mode: Mode, life: impl AsyncFnOnce(&Engine) -> T) -> T {
        let value = self
            .live_until_dropped(mode, async |engine| (life(engine).await, engine.lifecycle.stop().await.unwrap()).0);
        assert_eq!(self.store.verify().unwrap(), [""; 0]);
        value
    }

    pub fn command<T>(&self, work: impl AsyncFnOnce(&Engine) -> T) -> T {
        self.live(Mode::Command, work)
    }

    pub fn subscribe(&self, urls: impl IntoIterator<Item = String>) {
        let list = urls.into_iter().map(|url| Listed { url, ..Listed::default() }).collect();
        self.command(async |engine| engine.commands.import(list, Default::default()).await.unwrap());
    }

    /// A running node, during which `life` happens.
    pub fn serve<T>(&self, life: impl AsyncFnOnce(&Engine) -> T) -> T {
        self.live(Mode::Serve, async |engine| {
            engine.lifecycle.crawl(false).await.unwrap();
            life(engine).await
        })
    }

    pub fn run_for(&self, span: Duration) {
        self.serve(async |_| tokio::time::sleep(span).await);
    }

    /// `run --once`, with `--now` if it is `forced`.
    pub fn round(&self, forced: bool) {
        self.live(Mode::Round, async |engine| {
            engine.lifecycle.crawl(forced).await.unwrap();
            engine.lifecycle.finish_round().await.unwrap();
        });
    }

    pub fn sources(&self) -> Vec<Source> {
        self.store.sources(SourceScope::All, Default::default()).map(Result::unwrap).collect()
    }

    /// All keys and values, as a backup has them.
    pub fn stored_bytes(&self) -> Vec<u8> {
        let mut backup = Vec::new();
        self.store.backup(&mut backup).unwrap();
        let first_line = backup.iter().position(|byte| *byte == b'\n').unwrap();
        zstd::decode_all(&backup[first_line + 1..]).unwrap()
    }

    pub fn changes(&self) -> impl Iterator<Item = Change> {
        self.store.changes_after(0).map(|change| change.unwrap().1)
    }

    /// In the order of their ids.
    pub fn entries(&self) -> Vec<Entry> {
        let mut entries: Vec<_> = self
            .changes()
            .filter_map(|change| if let Change::Entry(entry) = change { Some(entry.into_record()) } else { None })
            .collect();
        entries.sort_by_key(|entry| entry.id);
        entries
    }

    pub fn subscriptions_of(&self, reference: &str) -> Vec<Subscription> {
        let mut subscriptions = Vec::new();
        for change in self.changes() {
            if let Change::Subscription(subscription) = change
                && subscription.reference == reference
            {
                subscriptions.push(subscription);
            }
        }
        subscriptions
    }

    /// The titles that a consumer of the exports shows for a source, with `same_as` followed.
    pub fn titles_through(&self, source: SourceId) -> BTreeSet<String> {
        let mut sources = vec![source];
        while let Some(next) = self.store.source(sources[sources.len() - 1]).unwrap().unwrap().same_as() {
            assert!(!sources.contains(&next), "{sources:?} are held in a circle");
            sources.push(next);
        }
        let entries = self.entries().into_iter().filter(|entry| sources.contains(&entry.source));
        entries.map(|entry| entry.title.unwrap_or_default()).collect()
    }

    pub fn timeline(&self, reference: &str) -> Vec<String> {
        let subscriptions = self.subscriptions_of(reference);
        let titles: BTreeSet<String> = subscriptions.iter().flat_map(|it| self.titles_through(it.source)).collect();
        titles.into_iter().collect()
    }

    pub fn titles(&self) -> Vec<String> {
        self.entries().into_iter().map(|entry| entry.title.unwrap_or_default()).collect()
    }

    /// Serves and subscribes to this many empty feeds on a host.
    pub fn feeds(&self, host: &str, count: usize) {
        self.subscribe((0..count).map(|n| self.web.serve(&format!("http://{host}/feed{n}"), super::feed(""))));
    }

    pub fn robots(&self, host: &str, text: &str) {
        self.web.serve(&format!("http://{host}/robots.txt"), super::Reply::ok(text));
    }
}
