//! Taking down an article, and finding what a takedown or a purge covers.

use std::collections::HashSet;
use std::sync::Arc;

use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::model::rule::Rule;
use kibar_core::outcome::takedowns;
use kibar_core::politeness::withdrawal::{Occurrence, Withdrawal};
use kibar_core::{limits, text, urls};
use kibar_store::{Change, Store};
use url::Url;

use super::Commands;
use crate::engine::views::Withdrawn;
use crate::error::{Error, Result};

const ENTRIES_PER_COMMIT: usize = 256;

pub(super) fn typed_note(note: Option<String>) -> Option<String> {
    text::line(&note?, limits::SUMMARY_CHARS)
}

/// The fragment stays, since it may name one of several posts on a page.
fn typed_article(text: &str) -> Result<Url> {
    let mut url = urls::bare(urls::typed(text).map_err(Error::Invalid)?);
    url.set_fragment(text.trim().split_once('#').map(|(_, fragment)| fragment));
    if urls::is_home_page(&url) && url.fragment().is_none() {
        return Err(Error::Invalid("this is a home page; to take down a whole site, block it with `purge`".into()));
    }
    Ok(url)
}

impl Commands {
    pub async fn withdraw(&self, url_or_entry: &str, note: Option<String>) -> Result<Withdrawn> {
        let mut withdrawal = self.typed_withdrawal(url_or_entry, note)?;
        if let Some(entry) = withdrawal.entry {
            withdrawal.url = self.link_of(entry).await?;
        }
        let recorded = withdrawal.clone();
        self.writer.change(move |state, _| takedowns::record(state, &recorded)).await?;
        let entries = self.enforce(HashSet::new()).await?;
        self.writer.sync().await?;
        let host = withdrawal.url.as_ref().map(urls::host_name);
        log::info!(host, rule:% = Rule::Withdraw, entries = entries.len(); "article withdrawn");
        Ok(Withdrawn { url: withdrawal.url.map(String::from), withdrawn: true, entries })
    }

    /// Lets the article be stored again.
    pub async fn undo_withdrawal(&self, url_or_entry: &str) -> Result<Withdrawn> {
        let like = self.typed_withdrawal(url_or_entry, None)?;
        let url = like.url.clone().map(String::from);
        if !self.writer.apply(move |state, _| Ok(takedowns::lift(state, &like))).await? {
            return Err(Error::NotFound("this has not been withdrawn".into()));
        }
        self.writer.sync().await?;
        Ok(Withdrawn { url, withdrawn: false, entries: Vec::new() })
    }

    fn typed_withdrawal(&self, url_or_entry: &str, note: Option<String>) -> Result<Withdrawal> {
        let entry = url_or_entry.trim().parse().ok();
        let url = entry.is_none().then(|| typed_article(url_or_entry)).transpose()?;
        Ok(Withdrawal { url, entry, at: self.node.clock.wall(), note: typed_note(note) })
    }

    /// The link of an entry that is stored, has expired lately, or has been withdrawn by its id.
    async fn link_of(&self, id: EntryId) -> Result<Option<Url>> {
        self.node
            .in_background(move |store| {
                if let Some(entry) = store.read(|state| state.entries.cloned(&id))? {
                    return Ok(entry.link());
                }
                if let Some(earlier) = store.publishers().withdrawals.all().find(|earlier| earlier.entry == Some(id)) {
                    return Ok(earlier.url.clone());
                }
                for deletion in store.kept_deletions() {
                    if let Some(expired) = deletion?.1.expired_entry().filter(|expired| expired.entry == id) {
                        return Ok(expired.link);
                    }
                }
                Err(Error::NotFound("there is no such entry; give the article's URL".into()))
            })
            .await
    }

    /// Withdraws all that is banned, stored or expired, and also the expired entries of `purged` sources.
    ///
    /// An entry that is found may have a link that leads to more copies, so it looks again until it finds none.
    pub(super) async fn enforce(&self, purged: HashSet<SourceId>) -> Result<Vec<EntryId>> {
        let purged = Arc::new(purged);
        let mut withdrawn = Vec::new();
        loop {
            let count_before = withdrawn.len();
            let stored = self.node.in_background(|store| banned_entries(&**store)).await?;
            for ids in stored.chunks(ENTRIES_PER_COMMIT).map(<[_]>::to_vec) {
                withdrawn.extend(
                    self.writer.apply(move |state, context| takedowns::withdraw_stored(state, context, &ids)).await?,
                );
            }
            let purged = purged.clone();
            let expired = self.node.in_background(move |store| banned_expired(&**store, &purged)).await?;
            for part in expired.chunks(ENTRIES_PER_COMMIT).map(<[_]>::to_vec) {
                self.writer.change(move |state, context| takedowns::withdraw_expired(state, context, &part)).await?;
            }
            withdrawn.extend(expired.iter().map(|(_, occurrence)| occurrence.entry));
            if withdrawn.len() == count_before {
                return Ok(withdrawn);
            }
        }
    }
}

fn banned_entries(store: &dyn Store) -> Result<Vec<EntryId>> {
    let publishers = store.publishers();
    let mut banned = Vec::new();
    for change in store.changes_after(0) {
        if let (_, Change::Entry(entry)) = change?
            && publishers.bans(&Occurrence::of(&entry))
        {
            banned.push(entry.id);
        }
    }
    Ok(banned)
}

/// Each comes with the `seq` of its deletion.
fn banned_expired(store: &dyn Store, purged: &HashSet<SourceId>) -> Result<Vec<(u64, Occurrence)>> {
    let publishers = store.publishers();
    let is_banned = |expired: &Occurrence| purged.contains(&expired.entry.source_id()) || publishers.bans(expired);
    let mut banned = Vec::new();
    for deletion in store.kept_deletions() {
        let (seq, deletion) = deletion?;
        banned.extend(deletion.expired_entry().filter(is_banned).map(|expired| (seq, expired)));
    }
    Ok(banned)
}
