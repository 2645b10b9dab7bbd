//! Reading a host's state machine back from the store.

use kibar_core::config::Config;
use kibar_core::politeness::host::{FormerOwners, Host, HostState};
use kibar_core::politeness::robots::RobotsCopy;
use kibar_core::state::rows::HostOrigin;
use kibar_core::time::Time;
use kibar_core::urls;
use kibar_store::Store;
use url::Url;

use crate::error::Result;

/// Finds the paused and slowed actors that the present settings have left without a host.
pub fn former_owners(store: &dyn Store, config: &Config, now: Time) -> Result<FormerOwners> {
    let mut former_owners = FormerOwners::default();
    for host in store.hosts("", Some(now)) {
        let (name, state) = host?;
        former_owners.note(config, name, state);
    }
    Ok(former_owners)
}

pub fn state(store: &dyn Store, config: &Config, former_owners: &FormerOwners, name: &String) -> Result<HostState> {
    let mut state = store.read(|state| state.hosts.get(name).cloned())?.unwrap_or_default();
    former_owners.pass_on(config, name, &mut state);
    Ok(state)
}

pub fn host(store: &dyn Store, config: &Config, former_owners: &FormerOwners, name: &String) -> Result<Host> {
    let mut host = Host::new(state(store, config, former_owners, name)?);
    // The Crawl-delay of the last request's origin holds for the next one too.
    if let Ok(last_origin) = host.state.pace.origin.parse() {
        robots(store, config, &mut host, &last_origin)?;
    }
    Ok(host)
}

/// Gives the state machine the stored robots.txt that speaks for `url`, if it lacks one.
pub fn robots(store: &dyn Store, config: &Config, host: &mut Host, url: &Url) -> Result<()> {
    let origin = urls::origin(url);
    if host.robots(&origin).is_some() {
        return Ok(());
    }
    let Some(mut copy) = stored_robots(store, config, url)? else { return Ok(()) };
    copy.expire_unless_for(&config.bot.name);
    let resume = copy.resume.clone();
    host.recall_robots(origin, copy);
    resume.map_or(Ok(()), |hop| robots(store, config, host, &hop.url))
}

pub fn stored_robots(store: &dyn Store, config: &Config, url: &Url) -> Result<Option<RobotsCopy>> {
    let key = HostOrigin::of(url, config);
    if let Some(copy) = store.read(|state| state.robots.get(&key).cloned())? {
        return Ok(Some(copy));
    }
    // Before a change of `shared`, another actor may have read it.
    let others = urls::possible_owners(urls::host_name(url)).filter(|host| *host != key.host);
    let keys: Vec<HostOrigin> = others.map(|host| HostOrigin { host, origin: key.origin.clone() }).collect();
    Ok(store.read(|state| keys.iter().filter_map(|key| state.robots.get(key)).max_by_key(|it| it.read_at).cloned())?)
}
