//! The hourly lines that say why a host is silent, for the hosts whose actors have retired.

use std::collections::BTreeMap;

use kibar_core::config::Config;
use kibar_core::model::ids::SourceId;
use kibar_core::model::rule::Denial;
use kibar_core::time::{HOUR, Time};
use kibar_store::{SourceScope, Store};
use log::info;

use super::monitor::Monitor;
use crate::clock::Clock;
use crate::error::Result;

struct Trouble {
    sources: usize,
    /// The host's pause, or else the cause that ends first.
    cause: Denial,
}

pub fn report(store: &dyn Store, config: &Config, clock: &Clock, monitor: &Monitor) -> Result<()> {
    let now = clock.now();
    for (host, Trouble { sources, cause }) in troubles(store, config, now)? {
        let last_answer = store.read(|state| state.hosts.cloned(&host))?.unwrap_or_default().pace.any;
        let is_silent = now.since(last_answer) >= HOUR || last_answer < clock.began();
        let speaks_for_itself = monitor.queued(&host) > 0;
        if is_silent && !speaks_for_itself && cause.until.is_none_or(|until| until > now) {
            let until = cause.until.map(|until| until.to_string());
            let reason = cause.reason.as_str();
            info!(host = host.as_str(), rule:% = cause.rule, until, sources_in_trouble = sources, reason; "stalled");
        }
    }
    Ok(())
}

fn troubles(store: &dyn Store, config: &Config, now: Time) -> Result<BTreeMap<String, Trouble>> {
    let publishers = store.publishers();
    let mut troubles = BTreeMap::new();
    for source in store.sources(SourceScope::InTrouble, SourceId::default()) {
        let source = source?;
        if !source.state().is_trouble() {
            continue;
        }
        let until = source.due(&publishers).map(|due| due.until);
        let cause = Denial::new(source.rule(), source.error().unwrap_or_default(), until);
        let host = config.owner_of(&source.url);
        let trouble = troubles.entry(host).or_insert(Trouble { sources: 0, cause: cause.clone() });
        trouble.sources += 1;
        if until.is_some_and(|until| trouble.cause.until.is_none_or(|earliest| until < earliest)) {
            trouble.cause = cause;
        }
    }
    for host in store.hosts("", Some(now)) {
        let (name, state) = host?;
        let pause = state.backoff.pause();
        if pause.until > now {
            troubles.entry(name).or_insert(Trouble { sources: 0, cause: pause.into() }).cause = pause.into();
        }
    }
    Ok(troubles)
}
