//! Taking down an article, and finding what a takedown or a purge covers.

use std::collections::{BTreeSet, HashSet};

use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::model::rule::Rule;
use kibar_core::model::whereabouts::{Area, Lead};
use kibar_core::outcome::input::typed_withdrawal;
use kibar_core::outcome::takedowns;
use kibar_core::politeness::withdrawal::{Occurrence, Withdrawal, leads_to};
use kibar_core::urls;
use kibar_store::Store;
use url::Url;

use super::Commands;
use crate::engine::views::Withdrawn;
use crate::error::{Error, Result};

const ENTRIES_PER_COMMIT: usize = 256;

impl Commands {
    pub async fn withdraw(&self, url_or_entry: &str, note: Option<String>) -> Result<Withdrawn> {
        let withdrawal = self.withdrawal_with_link(url_or_entry, note).await?;
        let recorded = withdrawal.clone();
        let mut entries = self.writer.apply(move |state, context| takedowns::record(state, context, &recorded)).await?;
        entries.extend(self.follow_leads().await?);
        self.writer.sync().await?;
        let host = withdrawal.url.as_ref().map(urls::host_name);
        log::info!(host, rule:% = Rule::Withdraw, entries = entries.len(); "article withdrawn");
        Ok(Withdrawn { url: withdrawal.url.map(String::from), withdrawn: true, entries })
    }

    /// Refuses what [`Self::withdraw`] would, and otherwise returns how many stored entries are at the article's link.
    pub async fn check_withdrawal(&self, url_or_entry: &str) -> Result<usize> {
        let withdrawal = self.withdrawal_with_link(url_or_entry, None).await?;
        self.node
            .in_background(move |store| {
                let mut ids =
                    store.follow_leads(&withdrawal.url.iter().flat_map(|url| leads_to(url, None)).collect())?;
                ids.extend(withdrawal.entry);
                Ok(store.read(|state| takedowns::count_covered(state, &withdrawal, &ids))?)
            })
            .await
    }

    /// Lets the article be stored again.
    pub async fn undo_withdrawal(&self, url_or_entry: &str) -> Result<Withdrawn> {
        let like = typed_withdrawal(url_or_entry, None, self.node.clock.wall())?;
        let url = like.url.clone().map(String::from);
        if !self.writer.apply(move |state, _| takedowns::lift(state, &like)).await? {
            return Err(Error::NotFound("this has not been withdrawn".into()));
        }
        self.writer.sync().await?;
        Ok(Withdrawn { url, withdrawn: false, entries: Vec::new() })
    }

    async fn withdrawal_with_link(&self, url_or_entry: &str, note: Option<String>) -> Result<Withdrawal> {
        let mut withdrawal = typed_withdrawal(url_or_entry, note, self.node.clock.wall())?;
        if let Some(entry) = withdrawal.entry {
            withdrawal.url = self.link_of(entry).await?;
        }
        Ok(withdrawal)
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
                for deletion in store.kept_deletions([Area::of_source(id.source_id())].into()) {
                    if let Some(expired) = deletion?.1.expired_entry().filter(|expired| expired.entry == id) {
                        return Ok(expired.link);
                    }
                }
                Err(Error::NotFound("there is no such entry; give the article's URL".into()))
            })
            .await
    }

    /// Finishes the takedowns and purges that a stop has interrupted, and those that a page has shown more copies of.
    pub async fn finish_takedowns(&self) -> Result<()> {
        let publishers = self.node.store.publishers();
        for (site, _) in publishers.all().filter(|(_, standing)| standing.is_purging) {
            self.purge(site.to_owned()).await?;
        }
        self.follow_leads().await.map(drop)
    }

    /// An entry that is found may lead to more copies, so this goes on until no lead is left.
    async fn follow_leads(&self) -> Result<Vec<EntryId>> {
        let mut withdrawn = Vec::new();
        loop {
            let leads = self.node.store.publishers().withdrawals.leads.clone();
            if leads.is_empty() {
                return Ok(withdrawn);
            }
            let found = self.withdraw_along(leads.clone(), HashSet::new()).await?;
            // What was found has made more keys banned, so the same leads may now yield more.
            if found.is_empty() {
                self.writer.change(move |state, _| takedowns::close_leads(state, &leads)).await?;
            }
            withdrawn.extend(found);
        }
    }

    /// Withdraws what is banned along these leads, stored or expired, and also the expired entries of `purged` sources.
    pub(super) async fn withdraw_along(
        &self,
        leads: BTreeSet<Lead>,
        purged: HashSet<SourceId>,
    ) -> Result<Vec<EntryId>> {
        let areas = leads.iter().map(|lead| lead.area()).collect();
        let mut withdrawn = Vec::new();
        let stored = self.node.in_background(move |store| banned_entries(&**store, &leads)).await?;
        for ids in stored.chunks(ENTRIES_PER_COMMIT).map(<[_]>::to_vec) {
            withdrawn.extend(
                self.writer.apply(move |state, context| takedowns::withdraw_stored(state, context, &ids)).await?,
            );
        }
        let expired = self.node.in_background(move |store| banned_expired(&**store, areas, &purged)).await?;
        for part in expired.chunks(ENTRIES_PER_COMMIT).map(<[_]>::to_vec) {
            self.writer.apply(move |state, context| takedowns::withdraw_expired(state, context, &part)).await?;
        }
        withdrawn.extend(expired.iter().map(|(_, occurrence)| occurrence.entry));
        Ok(withdrawn)
    }
}

fn banned_entries(store: &dyn Store, leads: &BTreeSet<Lead>) -> Result<Vec<EntryId>> {
    let mut banned = Vec::new();
    for ids in Vec::from_iter(store.follow_leads(leads)?).chunks(ENTRIES_PER_COMMIT) {
        banned.extend(store.read(|state| takedowns::banned(state, ids))?.iter().map(|occurrence| occurrence.entry));
    }
    Ok(banned)
}

/// Each comes with the `seq` of its deletion.
fn banned_expired(
    store: &dyn Store,
    areas: BTreeSet<Area>,
    purged: &HashSet<SourceId>,
) -> Result<Vec<(u64, Occurrence)>> {
    let publishers = store.publishers();
    let is_banned = |expired: &Occurrence| purged.contains(&expired.entry.source_id()) || publishers.bans(expired);
    let mut banned = Vec::new();
    for deletion in store.kept_deletions(areas) {
        let (seq, deletion) = deletion?;
        banned.extend(deletion.expired_entry().filter(is_banned).map(|expired| (seq, expired)));
    }
    Ok(banned)
}
