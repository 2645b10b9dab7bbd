//! The commands that change what is subscribed, without fetching.

use kibar_core::parse::list::Listed;
use kibar_core::sources::source::Source;
use kibar_core::{limits, text};
use url::Url;

use super::handle::Engine;
use super::lookup::{find_all, public_url, require};
use super::views::{ImportStatus, Imported, Removed, SourceView};
use crate::error::{Error, Result};
use crate::storage::SOURCES_PER_BATCH;

/// The empty ref stands for none.
pub(super) fn checked_ref(key: Option<String>) -> Result<String> {
    match key {
        Some(key) if key.is_empty() || key.len() > limits::NAME_CHARS => {
            Err(Error::Invalid(format!("a ref has 1 to {} bytes", limits::NAME_CHARS)))
        }
        key => Ok(key.unwrap_or_default()),
    }
}

impl Engine {
    /// Subscribes without fetching. There is one answer for each URL, in order.
    pub async fn import(&self, list: Vec<Listed>, by: Option<String>) -> Result<Vec<Imported>> {
        let (by, mut imported) = (checked_ref(by)?, Vec::with_capacity(list.len()));
        for chunk in list.chunks(SOURCES_PER_BATCH) {
            let (chunk, by) =
                (Vec::from_iter(chunk.iter().map(|listed| (public_url(&listed.url), listed.clone()))), by.clone());
            let batch = self.writer.write(move |txn| {
                let one = |(url, listed): (Result<Url>, Listed)| match url {
                    Ok(url) => txn.subscribe(url.clone(), None, &listed, &by).map(|subscribed| {
                        let status = if subscribed.is_new { ImportStatus::Added } else { ImportStatus::Known };
                        Imported { url: url.into(), id: Some(subscribed.source.id), status, error: None }
                    }),
                    Err(error) => {
                        // What precedes an @ may be a password.
                        let url = text::line(listed.url.rsplit('@').next().unwrap_or_default(), limits::NAME_CHARS)
                            .unwrap_or_default();
                        Ok(Imported { url, id: None, status: ImportStatus::Rejected, error: Some(error.to_string()) })
                    }
                };
                chunk.into_iter().map(one).collect::<Result<Vec<_>>>()
            });
            imported.extend(batch.await?);
        }
        Ok(imported)
    }

    /// Drops one ref, or with none all of them. A source goes when its last ref does.
    pub async fn remove(&self, source: String, by: Option<String>) -> Result<Removed> {
        let removal = self.writer.write(move |txn| {
            // One URL may be both a public source and a private one, and then the ref tells which is meant.
            let holds_ref = |source: &Source| by.as_ref().is_some_and(|by| source.refs.contains(by));
            let source =
                find_all(&**txn, &source)?.into_iter().find(holds_ref).map_or_else(|| require(&**txn, &source), Ok)?;
            let (id, mut refs) = (source.id, source.refs.clone());
            refs.retain(|key| by.as_ref().is_some_and(|by| by != key));
            let refs_left = refs.len();
            if refs_left == source.refs.len() {
                return Err(Error::NotFound(format!("source {id} has no such ref")));
            } else if refs_left == 0 {
                txn.remove_source(source)?;
            } else {
                txn.update_source(id, |_, source| {
                    source.refs = refs;
                    Ok(())
                })?;
            }
            Ok(Removed { id, removed: refs_left == 0, refs_left })
        });
        removal.await
    }

    /// Has a source polled at its host's next turn.
    pub async fn refresh(&self, source: String) -> Result<SourceView> {
        let refreshed = self.writer.write(move |txn| {
            let source = require(&**txn, &source)?;
            let refreshed = txn.update_source(source.id, |txn, source| {
                source.refresh(txn.now);
                source.stopped().map_or(Ok(()), |denial| Err(Error::Refused(denial.to_string())))
            });
            Ok(refreshed?.unwrap_or(source))
        });
        Ok(SourceView::of(&refreshed.await?, &self.node.store.publishers()))
    }
}
