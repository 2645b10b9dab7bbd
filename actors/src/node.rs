//! What all the actors of one node share.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use kibar_core::config::Config;
use kibar_core::model::job::Kind;
use kibar_core::model::records::SourceKind;
use kibar_core::model::rule::Denial;
use kibar_core::parse::Document;
use kibar_core::politeness::host::{Host, HostContext};
use kibar_core::politeness::publisher::Publishers;
use kibar_core::politeness::robots::RobotsCopy;
use kibar_core::politeness::signing::{Key, Signer};
use kibar_core::time::{Jitter, Time};
use kibar_core::urls;
use ring::rand::{SecureRandom, SystemRandom};
use tokio::sync::watch;
use url::Url;

use crate::clock::Clock;
use crate::error::{Error, Result};
use crate::stats::Stats;
use crate::store::{Read, Store, keys};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Crawls until it is stopped.
    Serve,
    /// One round, which leaves pauses, retries and long waits to the next.
    Round,
    /// Sends only what one command asks for.
    Command,
}

pub struct Node {
    pub config: Config,
    pub mode: Mode,
    pub store: Store,
    pub clock: Clock,
    pub signer: Option<Signer>,
    /// When the node came back from its last unclean stop.
    pub recovered_at: Time,
    /// The error that ends the run.
    pub fatal: watch::Sender<Option<Error>>,
    pub stats: Mutex<Stats>,
    pub traced: Mutex<HashSet<String>>,
    /// How many jobs each running host holds.
    pub queued: Mutex<HashMap<String, usize>>,
    pub jitter: Mutex<fastrand::Rng>,
}

/// Nothing behind these locks can be left half changed by a panic.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Node {
    pub fn jitter(&self) -> Jitter {
        Jitter(locked(&self.jitter).u8(..))
    }

    pub fn round_began(&self) -> Option<Time> {
        (self.mode != Mode::Serve).then(|| self.clock.began())
    }

    pub fn around<'a>(&'a self, publishers: &'a Publishers) -> HostContext<'a> {
        let (now, round_began) = (self.clock.now(), self.round_began());
        HostContext { config: &self.config, publishers, now, recovered_at: self.recovered_at, round_began }
    }

    /// The level for the decisions about a host.
    pub fn trace_level(&self, host: &str) -> log::Level {
        if locked(&self.traced).contains(host) { log::Level::Info } else { log::Level::Debug }
    }

    /// The value, unless the store has failed, which ends the run.
    pub fn or_fail<T>(&self, result: Result<T>) -> Option<T> {
        let keep_first = |error| self.fatal.send_modify(|fatal| _ = fatal.get_or_insert(error));
        result.map_err(keep_first).ok()
    }

    /// A host's state machine as the store has it.
    pub fn recall_host(&self, name: &str) -> Result<Host> {
        let mut host = Host::new(self.store.get(&keys::host(name))?.unwrap_or_default().state);
        if let Ok(last) = host.state.pace.origin.parse() {
            self.recall_robots(&mut host, &last)?;
        }
        Ok(host)
    }

    pub fn robots_copy(&self, url: &Url) -> Result<Option<RobotsCopy>> {
        self.store.get(&keys::robots(&self.config.owner_of(url), &urls::origin(url)))
    }

    /// A source that was fetched under the rule for feeds may turn out to be a sitemap that robots.txt forbids.
    pub fn denial_of_sitemap(&self, url: &Url, document: &Document) -> Result<Option<Denial>> {
        if document.kind != SourceKind::Sitemap {
            return Ok(None);
        }
        Ok(self.robots_copy(url)?.and_then(|copy| copy.denial(url, Kind::Sitemap, &self.config.policy_for(url))))
    }

    /// Gives the state machine the stored robots.txt that speaks for `url`, if it lacks one.
    pub fn recall_robots(&self, host: &mut Host, url: &Url) -> Result<()> {
        let origin = urls::origin(url);
        if host.robots(&origin).is_none()
            && let Some(mut copy) = self.robots_copy(url)?
        {
            if !copy.agent.eq_ignore_ascii_case(&self.config.bot.name) {
                copy.expires_at = Time::default();
            }
            let resume = copy.resume.clone();
            host.recall_robots(origin, copy);
            resume.map_or(Ok(()), |hop| self.recall_robots(host, &hop.url))?;
        }
        Ok(())
    }
}

/// Unguessable bytes.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system gives random bytes");
    bytes
}

/// Reads `bot.signing_keys`, if there are any.
pub fn load_signer(config: &Config) -> Result<Option<Signer>> {
    let read = |path: &std::path::PathBuf| {
        let problem = |cause: String| {
            let path = path.display();
            Error::Invalid(format!("bot.signing_keys: {path}: {cause}; make a key with `kibar keygen FILE`"))
        };
        let text = std::fs::read(path).map_err(|error| problem(error.to_string()))?;
        Key::from_pem(&String::from_utf8_lossy(&text))
            .ok_or_else(|| problem("not an Ed25519 private key in PEM".into()))
    };
    let keys = config.bot.signing_keys.iter().map(read).collect::<Result<Vec<_>>>()?;
    let agent = config.public.url.as_deref().filter(|_| !keys.is_empty()).cloned();
    Ok(agent.map(|agent| Signer { keys, agent, form: config.bot.signature_agent }))
}
