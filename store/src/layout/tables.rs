//! Where each table lies. A table that is missing here does not compile.

use kibar_core::state::{Table, Tables};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::key::Key;
use super::keys;
use crate::error::Result;

/// Something that is done to each table whose rows lie under one key each, just as they are.
pub trait PlainTables {
    fn visit<K: Ord + Clone, V: Serialize + DeserializeOwned>(
        &mut self,
        table: &mut Table<K, V>,
        key_of: impl Fn(&K) -> Key<V>,
    ) -> Result<()>;
}

pub fn visit_plain(tables: &mut Tables, plain: &mut impl PlainTables) -> Result<()> {
    let Tables {
        numbering,
        run,
        webhook,
        minutes,
        queue,
        timers,
        hosts,
        host_days,
        platforms,
        troubled_platforms,
        robots,
        robots_files,
        addresses,
        subscribers,
        children,
        remembered,
        hub_subscriptions,
        pages,
        previews,
        site_icons,
        icon_holders,
        story_of,
        detached,
        bookmarks,
        model_budget,
        // Exports carry these, so `load` and `commit` each have a step of their own for them.
        sources: _,
        subscriptions: _,
        entries: _,
        fingerprints: _,
        icons: _,
        stories: _,
        // These are no tables.
        publishers: _,
        selections: _,
    } = tables;
    plain.visit(numbering, |()| keys::numbering())?;
    plain.visit(run, |()| keys::run())?;
    plain.visit(webhook, |()| keys::webhook())?;
    plain.visit(minutes, |()| keys::minutes())?;
    plain.visit(queue, keys::queued)?;
    plain.visit(timers, keys::timer)?;
    plain.visit(hosts, |name| keys::host(name))?;
    plain.visit(host_days, |name| keys::host_days(name))?;
    plain.visit(platforms, |name| keys::platform(name))?;
    plain.visit(troubled_platforms, |()| keys::troubled_platforms())?;
    plain.visit(robots, keys::robots)?;
    plain.visit(robots_files, keys::robots_file)?;
    plain.visit(addresses, keys::address)?;
    plain.visit(subscribers, keys::subscriber)?;
    plain.visit(children, keys::child)?;
    plain.visit(remembered, keys::remembered)?;
    plain.visit(hub_subscriptions, keys::hub_subscription)?;
    plain.visit(pages, keys::page)?;
    plain.visit(previews, keys::preview)?;
    plain.visit(site_icons, |origin| keys::site_icon(origin))?;
    plain.visit(icon_holders, keys::icon_holders)?;
    plain.visit(story_of, keys::story_of)?;
    plain.visit(detached, keys::detached)?;
    plain.visit(bookmarks, |()| keys::bookmarks())?;
    plain.visit(model_budget, |()| keys::model_budget())
}
