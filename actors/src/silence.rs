//! The hourly lines that say why a host is silent, for the hosts whose actors have retired.

use std::collections::BTreeMap;

use kibar_core::model::rule::Denial;
use kibar_core::time::HOUR;
use log::info;

use crate::error::Result;
use crate::node::{Node, locked};
use crate::store::{Read, keys};

pub fn report(node: &Node) -> Result<()> {
    let (store, now, publishers) = (&node.store, node.clock.now(), node.store.publishers());
    // For each host: how many of its sources are in trouble, and the cause that ends first.
    let mut causes = BTreeMap::<String, (usize, Denial)>::new();
    for id in store.scan(&keys::troubled_sources()) {
        let Some(source) = store.get(&keys::source(id?.1))? else { continue };
        let due = source.due(&publishers);
        let cause = Denial::new(source.rule(), source.error().unwrap_or_default(), due.map(|due| due.until));
        let (count, first) = causes.entry(node.config.owner_of(&source.url)).or_insert((0, cause.clone()));
        *count += 1;
        if cause.until.is_some() && first.until.is_none_or(|until| cause.until < Some(until)) {
            *first = cause;
        }
    }
    for troubled in store.scan(&keys::troubled_hosts()) {
        let (key, _) = troubled?;
        let host = key.names().next().unwrap_or_default();
        let pause = store.get(&keys::host(host))?.unwrap_or_default().state.backoff.pause();
        if pause.until > now {
            causes.entry(host.to_owned()).or_insert((0, pause.into())).1 = pause.into();
        }
    }
    for (host, (sources_in_trouble, Denial { rule, reason, until })) in causes {
        let last_answer = store.get(&keys::host(&host))?.unwrap_or_default().state.pace.any;
        let speaks_for_itself = locked(&node.queued).contains_key(&host);
        if !speaks_for_itself
            && (now.since(last_answer) >= HOUR || last_answer < node.clock.began())
            && until.is_none_or(|until| until > now)
        {
            let until = until.map(|until| until.to_string());
            info!(host = host.as_str(), rule:%, until, sources_in_trouble, reason = reason.as_str(); "stalled");
        }
    }
    Ok(())
}
