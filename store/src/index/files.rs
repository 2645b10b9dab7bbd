//! The index's folder: opening it, and writing the store's changes into it.

use std::collections::BTreeSet;
use std::path::Path;

use kibar_core::model::ids::Cursor;
use tantivy::indexer::IndexWriterOptions;
use tantivy::store::Compressor;
use tantivy::{IndexReader, IndexSettings, IndexWriter, ReloadPolicy};

use super::analysis::{Analyser, PreparedTokenizer};
use super::documents::Document;
use super::schema::{Key, PREPARED, VERSION, schema};
use super::snapshot::Snapshot;
use crate::error::Result;
use crate::folder::disk::{make_private_folder, remove_folder_if_any};
use crate::interface::{Change, Store, Summary};

const WRITER_BYTES: usize = 40_000_000;
/// The writer queues any amount of text, and only a commit waits for it to be worked off.
const BYTES_PER_COMMIT: usize = 40_000_000;

pub struct Files {
    writer: IndexWriter,
    reader: IndexReader,
    /// How far it has read the changes.
    pub cursor: Cursor,
    /// Whether it has had no commit yet.
    is_new: bool,
    uncommitted_bytes: usize,
    analyser: Analyser,
}

impl Files {
    /// Returns `None` if there is no index, or one that is damaged or of another version.
    pub fn open(folder: &Path) -> Option<Self> {
        let index = tantivy::Index::open_in_dir(folder).ok()?;
        let payload = index.load_metas().ok()?.payload?;
        let cursor = payload.strip_prefix(&format!("{VERSION} "))?.parse().ok()?;
        if !index.validate_checksum().ok()?.is_empty() {
            return None;
        }
        Self::of(&index, cursor).ok()
    }

    /// Makes an empty index in place of whatever the folder holds.
    pub fn create(folder: &Path, summary: &Summary) -> Result<Self> {
        remove_folder_if_any(folder)?;
        make_private_folder(folder)?;
        // It stores no document, so that needs no thread.
        let settings = IndexSettings {
            docstore_compression: Compressor::None,
            docstore_compress_dedicated_thread: false,
            ..IndexSettings::default()
        };
        let index = tantivy::Index::builder().schema(schema()).settings(settings).create_in_dir(folder)?;
        Ok(Self { is_new: true, ..Self::of(&index, summary.first_cursor())? })
    }

    fn of(index: &tantivy::Index, cursor: Cursor) -> Result<Self> {
        index.tokenizers().register(PREPARED, PreparedTokenizer::default());
        let options = IndexWriterOptions::builder().memory_budget_per_thread(WRITER_BYTES).num_merge_threads(1).build();
        Ok(Self {
            writer: index.writer_with_options(options)?,
            reader: index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?,
            cursor,
            is_new: false,
            uncommitted_bytes: 0,
            analyser: Analyser::default(),
        })
    }

    /// Takes in the next changes.
    pub fn add(&mut self, store: &dyn Store, changes: &[(u64, Change)]) -> Result<()> {
        let ids = changes.iter().filter_map(|(_, it)| if let Change::Source(id) = it { Some(*id) } else { None });
        let sources = store.source_records(&BTreeSet::from_iter(ids))?;
        for (seq, change) in changes {
            self.cursor.seq = *seq;
            let document = match change {
                Change::Source(id) => sources.get(id).map(|(_, source)| Document::of_source(source, *seq)),
                Change::Entry(entry) => Some(Document::of_entry(entry, *seq, &mut self.analyser)),
                Change::Story(story) => Some(Document::of_story(story, *seq, &mut self.analyser)),
                Change::Delete(deleted) => {
                    self.delete(&deleted.id);
                    None
                }
                Change::Subscription(_) | Change::Icon(_) => None,
            };
            let Some(document) = document else { continue };
            self.delete(&document.id);
            self.uncommitted_bytes += document.bytes;
            self.writer.add_document(document.fields)?;
        }
        if self.uncommitted_bytes >= BYTES_PER_COMMIT { self.commit(store) } else { Ok(()) }
    }

    /// Up to the floor, an index that is being built meets each record once, and so has nothing to delete.
    fn delete(&mut self, id: &str) {
        if self.cursor.seq > self.cursor.floor {
            self.writer.delete_term(Key::Id(id).term());
            self.uncommitted_bytes += id.len();
        }
    }

    pub fn commit(&mut self, store: &dyn Store) -> Result<()> {
        if self.uncommitted_bytes == 0 && !self.is_new {
            return Ok(());
        }
        // A kill must not take from the store what the index has.
        store.sync()?;
        let mut commit = self.writer.prepare_commit()?;
        commit.set_payload(&format!("{VERSION} {}", self.cursor));
        commit.commit()?;
        self.uncommitted_bytes = 0;
        self.is_new = false;
        Ok(())
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        self.reader.reload()?;
        Ok(Snapshot(self.reader.searcher()))
    }

    /// Lets its merges finish. Commands that each left theirs undone would leave ever more segments.
    pub fn close(self) {
        let _ = self.writer.wait_merging_threads();
    }
}
