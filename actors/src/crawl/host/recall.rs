//! Reading a host's state machine back from the store.

use kibar_core::config::Config;
use kibar_core::politeness::host::Host;
use kibar_core::politeness::robots::RobotsCopy;
use kibar_core::state::rows::HostOrigin;
use kibar_core::time::Time;
use kibar_core::urls;
use kibar_store::Store;
use url::Url;

use crate::error::Result;

pub fn host(store: &dyn Store, config: &Config, name: &String) -> Result<Host> {
    let mut host = Host::new(store.read(|state| state.hosts.get(name).cloned())?.unwrap_or_default());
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
    if !copy.agent.eq_ignore_ascii_case(&config.bot.name) {
        copy.expires_at = Time::default();
    }
    let resume = copy.resume.clone();
    host.recall_robots(origin, copy);
    resume.map_or(Ok(()), |hop| robots(store, config, host, &hop.url))
}

pub fn stored_robots(store: &dyn Store, config: &Config, url: &Url) -> Result<Option<RobotsCopy>> {
    let key = HostOrigin::of(url, config);
    Ok(store.read(|state| state.robots.get(&key).cloned())?)
}
