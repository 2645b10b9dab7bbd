//! Marking the entries of format 1 whose link does not name their article.

use std::collections::{HashMap, HashSet};

use kibar_core::model::article::Article;
use kibar_core::model::entry::StoredEntry;
use kibar_core::model::ids::{EntryId, SourceId};
use kibar_core::text::digest;
use kibar_core::urls;

use crate::error::Result;
use crate::layout::keys;
use crate::layout::rows::StoredChange;
use crate::layout::view::{Batch, View};

#[derive(Default)]
struct Marker {
    private_sources: HashSet<SourceId>,
    /// The entries whose link an earlier entry of their source has, or another item of their document had.
    later_posts: HashSet<EntryId>,
    /// By source and page, the digest of the first title that was seen at one of the page's anchors.
    anchors: HashMap<(SourceId, u64), u64>,
}

/// The entries keep their `seq`.
pub fn mark_articles(batch: &mut Batch) -> Result<()> {
    let mut marker = Marker::default();
    for row in batch.tree.scan(&keys::source(&SourceId::default()).whole_table()) {
        let source = row?.1.row;
        if source.is_private() {
            marker.private_sources.insert(source.id);
        } else if source.reading.last_entry_number > 0 {
            marker.find_later_posts(batch, source.id)?;
        }
    }
    for row in batch.tree.scan(&keys::blocks()) {
        let (key, mut block) = row?;
        let mut is_changed = false;
        for (_, change) in &mut block {
            if let StoredChange::Entry(entry) = change
                && let Some(article) = marker.article_of(entry)
            {
                entry.article = article;
                is_changed = true;
            }
        }
        if is_changed {
            batch.put(key, &block)?;
            batch.apply_if_large()?;
        }
    }
    batch.apply()
}

impl Marker {
    fn find_later_posts(&mut self, batch: &Batch, source: SourceId) -> Result<()> {
        let mut links = HashSet::from([0]);
        for row in batch.tree.scan(&keys::chunks(source)) {
            let later = row?.1.slots.into_iter().filter(|slot| !links.insert(slot.fingerprint.keys.link));
            self.later_posts.extend(later.map(|slot| source.entry(slot.number)));
        }
        Ok(())
    }

    fn article_of(&mut self, entry: &StoredEntry) -> Option<Article> {
        if self.private_sources.contains(&entry.id.source_id()) {
            return Some(Article::Private);
        }
        let is_later_post = self.later_posts.contains(&entry.id);
        if !is_later_post && !entry.fields.url.as_ref()?.contains('#') {
            return None;
        }
        let page = urls::page_key(&entry.link()?);
        let title = entry.fields.title.as_ref().or(entry.fields.summary.as_ref()).map_or(0, digest);
        let is_another_anchor = *self.anchors.entry((entry.id.source_id(), page)).or_insert(title) != title;
        (is_later_post || is_another_anchor).then(|| Article::post(page, title, entry.fields.published))
    }
}
