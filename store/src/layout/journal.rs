//! A host's journal. Each source has a row for its present run of like answers, which is all that an unchanged poll
//! writes. Every other request, and each run that has ended, is a line in a ring of pages.

use std::collections::BTreeMap;
use std::sync::Arc;

use kibar_core::model::journal::Sent;
use kibar_core::time::Time;
use kibar_core::urls;
use url::Url;

use super::keys;
use super::rows::OpenPage;
use super::tree::Tree;
use super::view::{Batch, View};
use crate::error::Result;
use crate::interface::Journal;

const LINES_PER_PAGE: usize = 16;
const PAGES: u64 = 32;

/// Adds the requests of one commit. The `hidden` URLs are shown as a private source's from now on, in old lines and new.
pub fn update(batch: &mut Batch, host: &str, requests: &[&Sent], hidden: &[&Url]) -> Result<()> {
    if hidden.is_empty() {
        let lines = continue_runs(batch, host, requests)?;
        if lines.is_empty() {
            return Ok(());
        }
        let open = batch.tree.get(&keys::open_page(host))?.unwrap_or_default();
        return add_lines(batch, host, open, lines);
    }
    let mut requests = Vec::from_iter(requests.iter().copied().cloned());
    hide(&mut requests, hidden);
    let open = hide_stored(batch, host, hidden)?;
    let lines = continue_runs(batch, host, &Vec::from_iter(&requests))?;
    add_lines(batch, host, open, lines)
}

/// Returns the requests that are no part of a run, and the runs that have ended.
fn continue_runs(batch: &mut Batch, host: &str, requests: &[&Sent]) -> Result<Vec<Sent>> {
    let mut runs = BTreeMap::<&str, Option<Sent>>::new();
    let mut lines = Vec::new();
    for &sent in requests {
        if !sent.kind.is_source() {
            lines.push(sent.clone());
            continue;
        }
        let run = match runs.remove(sent.url.as_str()) {
            Some(run) => run,
            None => batch.tree.get(&keys::run_of(host, &sent.url))?,
        };
        let mut next_run = run.as_ref().and_then(|run| sent.continuing(run));
        if next_run.is_none() {
            lines.extend(run);
            if sent.is_routine() { next_run = Some(sent.clone()) } else { lines.push(sent.clone()) }
        }
        runs.insert(&sent.url, next_run);
    }
    for (url, run) in runs {
        batch.put_or_delete(keys::run_of(host, url), run.as_ref())?;
    }
    Ok(lines)
}

fn add_lines(batch: &mut Batch, host: &str, mut open: OpenPage, lines: Vec<Sent>) -> Result<()> {
    for line in lines {
        open.lines.push(line);
        if open.lines.len() >= LINES_PER_PAGE {
            batch.put(keys::journal(host).number(open.number % PAGES), &std::mem::take(&mut open.lines))?;
            open.number += 1;
        }
    }
    batch.put(keys::open_page(host), &open)
}

pub fn read(tree: &Arc<dyn Tree>, host: &str) -> Result<Journal> {
    // A line moves from its run to the open page, and on into the ring. Read in this order, none is missed.
    let runs = tree.scan(&keys::runs(host)).map(|row| Ok(row?.1));
    let mut journal = Journal { lines: runs.collect::<Result<_>>()?, whole_since: None };
    let open = tree.get(&keys::open_page(host))?.unwrap_or_default();
    journal.lines.extend(open.lines);
    let oldest_page = keys::journal(host).number(open.number % PAGES);
    for row in tree.scan(&keys::journal(host)) {
        let (key, lines) = row?;
        if open.number > PAGES && key.bytes == oldest_page.bytes {
            journal.whole_since = lines.iter().map(|line| line.at).max();
        }
        journal.lines.extend(lines);
    }
    journal.lines.sort_by_key(|line| line.at);
    journal.lines.dedup();
    Ok(journal)
}

fn hide(lines: &mut [Sent], hidden: &[&Url]) {
    for line in lines {
        if let Some(url) = hidden.iter().find(|url| url.as_str() == line.url) {
            line.url = urls::shown(url, true);
        }
    }
}

/// Returns the open page, which is still to be written.
fn hide_stored(batch: &mut Batch, host: &str, hidden: &[&Url]) -> Result<OpenPage> {
    for row in batch.tree.scan(&keys::journal(host)) {
        let (key, mut lines) = row?;
        hide(&mut lines, hidden);
        batch.put(key, &lines)?;
    }
    let mut open = batch.tree.get(&keys::open_page(host))?.unwrap_or_default();
    for url in hidden {
        open.lines.extend(batch.tree.get(&keys::run_of(host, url.as_str()))?);
        batch.delete(keys::run_of(host, url.as_str()));
    }
    hide(&mut open.lines, hidden);
    Ok(open)
}

/// Drops the runs of URLs that have not been asked for since then.
pub fn forget_runs(batch: &mut Batch, host: &str, by: Time) -> Result<()> {
    for row in batch.tree.scan(&keys::runs(host)) {
        let (key, run) = row?;
        if run.at < by {
            batch.delete(key);
        }
    }
    Ok(())
}

pub fn delete(batch: &mut Batch, host: &str) -> Result<()> {
    batch.delete(keys::open_page(host));
    batch.delete_all(&keys::journal(host))?;
    batch.delete_all(&keys::runs(host))
}
