//! Subscribing, unsubscribing, and every change to a stored source.

use kibar_core::http::{Credentials, Validators};
use kibar_core::model::ids::SourceId;
use kibar_core::model::records::{DeleteReason, RecordType, SourceState};
use kibar_core::parse::list::Listed;
use kibar_core::politeness::publisher::Publishers;
use kibar_core::sources::source::Source;
use kibar_core::{limits, text};
use log::{Level, log};
use url::Url;

use super::txn::Txn;
use crate::error::Result;
use crate::messages::Followup;
use crate::store::values::Change;
use crate::store::{Read, keys};

pub struct Subscribed {
    pub source: Source,
    pub is_new: bool,
}

impl Txn<'_> {
    /// Stores a source, with its indexes and counts. It takes a `seq` only if an exported field has changed.
    pub(super) fn save_source(&mut self, before: Option<&Source>, source: &mut Source) -> Result<()> {
        let (id, state, state_before) = (source.id, source.state(), before.map(Source::state));
        if before.is_none_or(|before| before.record() != source.record()) {
            self.retract(source.seq)?;
            source.seq = self.append(Change::Source(id));
        }
        if state_before != Some(state) {
            state_before.into_iter().for_each(|state| self.uncount(id, state));
            *self.meta.counts.sources.entry(state).or_default() += 1;
            if state.is_trouble() {
                self.put(keys::troubled_sources().number(id.number), &id)?;
            }
        }
        let original_before = before.and_then(|before| before.same_as);
        if original_before != source.same_as {
            original_before.into_iter().for_each(|original| self.delete(keys::doubles(original).number(id.number)));
            source.same_as.map_or(Ok(()), |original| self.put(keys::doubles(original).number(id.number), &id))?;
        }
        let oldest_before = before.and_then(|before| before.oldest_unlisted);
        if oldest_before != source.oldest_unlisted {
            oldest_before.into_iter().for_each(|oldest| self.delete(keys::expiry(oldest, id)));
            if let Some(oldest) = source.oldest_unlisted {
                self.put(keys::expiry(oldest, id), &id)?;
                self.followups.push(Followup::Sweep(self.expiry_of(oldest)));
            }
        }
        before.into_iter().for_each(|before| self.narrate(before, source));
        self.put(keys::source(id), source)
    }

    fn uncount(&mut self, id: SourceId, state: SourceState) {
        let counts = &mut self.meta.counts.sources;
        counts.entry(state).and_modify(|count| *count -= 1);
        counts.retain(|_, count| *count > 0);
        if state.is_trouble() {
            self.delete(keys::troubled_sources().number(id.number));
        }
    }

    fn narrate(&self, before: &Source, source: &Source) {
        let (state, was) = (source.state(), before.state());
        let host = self.node.config.owner_of(&source.url);
        let (level, event) = match state {
            _ if source.url != before.url => (Level::Info, "source moved".into()),
            _ if state.is_trouble() && (state != was || source.failures > before.failures) => {
                (Level::Info, format!("source {state}"))
            }
            _ if !state.is_trouble() && was.is_trouble() => (Level::Info, "source recovered".into()),
            _ if source.next != before.next => (self.node.trace_level(&host), "source scheduled".into()),
            _ => return,
        };
        if log::log_enabled!(level) {
            let until = source.due(&self.node.store.publishers()).map(|due| due.until.to_string());
            let (url, failures, error) =
                (source.shown_url(), Some(source.failures).filter(|&count| count > 0), source.error());
            log!(level, host, source:% = source.id, url, rule:% = source.rule(), until, failures, error; "{event}");
        }
    }

    /// Changes a source outside its poll, and tells the scheduler. `None` if there is no such source.
    pub fn update_source(
        &mut self,
        id: SourceId,
        change: impl FnOnce(&mut Self, &mut Source) -> Result<()>,
    ) -> Result<Option<Source>> {
        let Some(before) = self.get(&keys::source(id))? else { return Ok(None) };
        let (mut source, publishers) = (before.clone(), self.node.store.publishers());
        change(self, &mut source)?;
        if source != before {
            self.save_source(Some(&before), &mut source)?;
        }
        let due = source.due(&publishers).filter(|due| Some(*due) != before.due(&publishers));
        self.followups.extend(due.map(|due| Followup::Due(id, due.until)));
        Ok(Some(source))
    }

    /// Finds or makes the source at `url`, and gives it the ref and the tags.
    pub fn subscribe(
        &mut self,
        url: Url,
        credentials: Option<Credentials>,
        listed: &Listed,
        by: &str,
    ) -> Result<Subscribed> {
        let key = keys::url(&url, credentials.as_ref());
        let before = self.get(&key)?.map(|id| self.get(&keys::source(id))).transpose()?.flatten();
        let mut source = match before.clone() {
            Some(source) => source,
            None => {
                self.meta.last_source += 1;
                let mut source = Source::new(SourceId { number: self.meta.last_source }, url, credentials, self.now);
                source.title = listed.title.as_ref().and_then(|title| text::line(title, limits::TITLE_CHARS));
                source.apply_publisher_requests(&self.node.store.publishers());
                self.put(key, &source.id)?;
                self.followups.push(Followup::Due(source.id, self.now));
                source
            }
        };
        if !source.refs.iter().any(|known| known == by) {
            source.refs.push(by.into());
        }
        for tag in listed.tags.iter().filter_map(|tag| text::line(tag, limits::NAME_CHARS)) {
            if source.tags.len() < limits::CATEGORIES && !source.tags.contains(&tag) {
                source.tags.push(tag);
            }
        }
        if before.as_ref() != Some(&source) {
            self.save_source(before.as_ref(), &mut source)?;
        }
        Ok(Subscribed { source, is_new: before.is_none() })
    }

    /// Deletes a source and all that is kept for it.
    pub fn remove_source(&mut self, mut source: Source) -> Result<()> {
        let id = source.id;
        source.oldest_unlisted.into_iter().for_each(|oldest| self.delete(keys::expiry(oldest, id)));
        source.same_as.into_iter().for_each(|original| self.delete(keys::doubles(original).number(id.number)));
        self.uncount(id, source.state());
        self.delete_entries(&mut source, DeleteReason::Removed, |_| true)?;
        self.leave_hub(&mut source)?;
        self.bury(source.seq, id, RecordType::Source, DeleteReason::Removed)?;
        source.icon.map_or(Ok(()), |icon| self.release_icon(icon, DeleteReason::Removed))?;
        for url in source.former_urls.iter().chain([&source.url]) {
            self.delete(keys::url(url, source.credentials.as_ref()));
        }
        self.delete(keys::source(id));
        self.forget_children(id, |_| true)?;
        self.delete_all(&keys::remembered(id))?;
        // A source that was held as this one's double is now the only one with that URL.
        for (_, double) in self.all(&keys::doubles(id))? {
            self.update_source(double, |_, double| {
                double.same_as = None;
                Ok(())
            })?;
        }
        Ok(())
    }

    /// The last step of the **redirect** rule.
    pub(super) fn move_source(&mut self, source: &mut Source, to: Url) -> Result<()> {
        let key = keys::url(&to, source.credentials.as_ref());
        if let Some(other) = self.get(&key)?.filter(|other| *other != source.id) {
            // It gives way only to a source that is polled itself.
            source.same_as =
                self.get(&keys::source(other))?.filter(|other| other.stopped().is_none()).map(|other| other.id);
            return Ok(());
        }
        source.former_urls.retain(|former| *former != to);
        source.former_urls.push(std::mem::replace(&mut source.url, to));
        self.put(key, &source.id)
    }

    /// Brings a source in line with the publishers' requests, which have just changed.
    pub fn apply_publisher_requests(
        &mut self,
        id: SourceId,
        publishers: &Publishers,
        purge: bool,
    ) -> Result<Option<Source>> {
        let source = self.update_source(id, |txn, source| {
            source.apply_publisher_requests(publishers);
            if source.is_blocked_at_a_redirect() {
                source.refresh(txn.now);
            }
            if source.stopped().is_some() {
                txn.leave_hub(source)?;
            }
            if purge {
                txn.delete_entries(source, DeleteReason::Withdrawn, |_| true)?;
                source.validators = Validators::default();
                txn.forget_children(id, |_| true)?;
            }
            Ok(())
        })?;
        self.followups
            .extend(source.as_ref().and_then(|source| source.due(publishers)).map(|due| Followup::Due(id, due.until)));
        Ok(source)
    }
}
