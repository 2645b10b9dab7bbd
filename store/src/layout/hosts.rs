//! A host's row and its journal, which is a ring of pages.

use std::sync::Arc;

use kibar_core::model::job::Sent;
use kibar_core::politeness::host::HostState;
use kibar_core::time::Time;
use kibar_core::urls;
use url::Url;

use super::tree::Tree;
use super::view::{Batch, View};
use super::{codec, keys};
use crate::error::Result;

const REQUESTS_PER_PAGE: usize = 16;
const JOURNAL_PAGES: u64 = 32;

pub fn write(batch: &mut Batch, name: &str, state: &HostState, requests: &[&Sent]) -> Result<()> {
    let mut row = batch.tree.get(&keys::host(name))?.unwrap_or_default();
    let troubled_until = state.backoff.troubled_until();
    if troubled_until != row.state.backoff.troubled_until() {
        batch.put_or_delete(keys::troubled_host(name), troubled_until.if_after(Time::default()).as_ref())?;
    }
    row.state = state.clone();
    for sent in requests {
        codec::append(&mut row.latest, sent)?;
        row.latest_count += 1;
        if row.latest_count >= REQUESTS_PER_PAGE {
            let page = codec::decode_each(&std::mem::take(&mut row.latest))?;
            batch.put(keys::journal(name).number(row.journal_pages % JOURNAL_PAGES), &page)?;
            row.latest_count = 0;
            row.journal_pages += 1;
        }
    }
    batch.put(keys::host(name), &row)
}

/// Has the journal show these URLs as it shows a private source's.
pub fn hide_urls(batch: &mut Batch, name: &str, hidden: &[&Url]) -> Result<()> {
    let hide = |requests: &mut Vec<Sent>| {
        for sent in requests {
            if let Some(url) = hidden.iter().find(|url| url.as_str() == sent.url) {
                sent.url = urls::shown(url, true);
            }
        }
    };
    for page in batch.tree.scan(&keys::journal(name)) {
        let (key, mut requests) = page?;
        hide(&mut requests);
        batch.put(key, &requests)?;
    }
    let Some(mut row) = batch.tree.get(&keys::host(name))? else { return Ok(()) };
    let mut latest = codec::decode_each(&std::mem::take(&mut row.latest))?;
    hide(&mut latest);
    latest.iter().try_for_each(|sent| codec::append(&mut row.latest, sent))?;
    batch.put(keys::host(name), &row)
}

pub fn delete(batch: &mut Batch, name: &str) -> Result<()> {
    batch.delete(keys::host(name));
    batch.delete(keys::troubled_host(name));
    batch.delete_all(&keys::journal(name))?;
    batch.delete_all(&keys::robots_of(name))?;
    batch.delete_all(&keys::robots_files_of(name))
}

pub fn journal(tree: &Arc<dyn Tree>, name: &str) -> Result<Vec<Sent>> {
    let mut requests: Vec<Sent> = codec::decode_each(&tree.get(&keys::host(name))?.unwrap_or_default().latest)?;
    for page in tree.scan(&keys::journal(name)) {
        requests.extend(page?.1);
    }
    requests.sort_by_key(|sent| sent.at);
    // The latest requests may have moved to a page while they were read.
    requests.dedup();
    Ok(requests)
}
