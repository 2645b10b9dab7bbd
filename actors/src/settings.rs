//! What a node has been told to do.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use kibar_core::config::Config;
use kibar_core::model::mode::Mode;
use kibar_core::outcome::Context;
use kibar_core::politeness::host::FormerOwners;
use kibar_core::politeness::signing::{Key, Signer};
use kibar_core::time::{Jitter, Time};
use kibar_core::urls;
use kibar_store::Store;
use kibar_store::locked;

use crate::clock::Clock;
use crate::error::{Error, Result};
use crate::random::random_bytes;

#[derive(Clone)]
pub struct Settings {
    pub config: Arc<Config>,
    pub mode: Mode,
    pub signer: Option<Arc<Signer>>,
    /// The waits that were stored under names which own no host with this `config`.
    pub former_owners: Arc<FormerOwners>,
    /// After this moment each host waits one full gap: the node came back from an unclean stop, or owners changed.
    pub recovered_at: Time,
    /// False while hosts pass from one actor to another.
    pub is_sending: bool,
}

/// The settings that are in force, which a reload replaces.
#[derive(Clone)]
pub struct LiveSettings {
    pub mode: Mode,
    current: Arc<Mutex<Arc<Settings>>>,
}

impl LiveSettings {
    pub fn new(settings: Settings) -> Self {
        Self { mode: settings.mode, current: Arc::new(Mutex::new(settings.into())) }
    }

    pub fn get(&self) -> Arc<Settings> {
        locked(&self.current).clone()
    }

    pub fn config(&self) -> Arc<Config> {
        self.get().config.clone()
    }

    pub fn set_former_owners(&self, former_owners: FormerOwners) {
        let mut current = locked(&self.current);
        *current = Settings { former_owners: former_owners.into(), ..Settings::clone(&current) }.into();
    }

    pub fn set(&self, settings: Settings) {
        *locked(&self.current) = settings.into();
    }
}

impl Settings {
    /// When the run began, if it is one that leaves long waits to the next.
    pub fn round_began(&self, clock: &Clock) -> Option<Time> {
        (self.mode != Mode::Serve).then(|| clock.began())
    }

    /// The context for an outcome that is decided now.
    pub fn context(&self, clock: &Clock, jitter: Jitter) -> Context<'_> {
        Context {
            config: &self.config,
            mode: self.mode,
            now: clock.now(),
            wall: clock.wall(),
            round_began: self.round_began(clock),
            jitter,
            entropy: random_bytes(),
        }
    }

    /// Returns the name of the actor that owns a host, given as a person typed it.
    pub fn owner_of_typed(&self, host: &str) -> Result<String> {
        Ok(self.config.owner(&urls::typed_host(host).map_err(Error::Invalid)?))
    }
}

/// Reads `bot.signing_keys`, if there are any.
pub fn load_signer(config: &Config) -> Result<Option<Signer>> {
    let read = |path: &PathBuf| {
        let problem = |cause: String| {
            let path = path.display();
            Error::Invalid(format!("bot.signing_keys: {path}: {cause}; make a key with `kibar keygen FILE`"))
        };
        let text = std::fs::read(path).map_err(|error| problem(error.to_string()))?;
        Key::from_pem(&String::from_utf8_lossy(&text))
            .ok_or_else(|| problem("not an Ed25519 private key in PEM".into()))
    };
    let keys = config.bot.signing_keys.iter().map(read).collect::<Result<Vec<_>>>()?;
    if keys.is_empty() {
        return Ok(None);
    }
    Ok(config.public.url.as_deref().cloned().map(|agent| Signer { keys, agent, form: config.bot.signature_agent }))
}

/// Finds the paused and slowed actors that these settings leave without a host.
pub fn read_former_owners(store: &dyn Store, config: &Config, now: Time) -> Result<FormerOwners> {
    let mut former_owners = FormerOwners::default();
    for host in store.hosts("", Some(now)) {
        let (name, state) = host?;
        former_owners.note(config, name, state);
    }
    Ok(former_owners)
}
