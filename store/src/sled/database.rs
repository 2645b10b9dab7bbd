//! An open sled database, and the knowledge of how much of it is on the disk.
//!
//! sled takes a log whose end is cut off for an older, whole one. A small file beside it therefore says how far the
//! database had come at its last sync, so that such a loss is noticed.

use std::fs::{self, OpenOptions};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files;
use super::tree::SledTree;
use crate::error::{Error, Result};
use crate::folder::disk;
use crate::layout::history::{begin_first_history, begin_new_history};
use crate::layout::rows::Meta;
use crate::layout::tree::Tree;
use crate::layout::view::{Batch, View};
use crate::layout::{FORMAT, keys, migrate};

const PROGRESS_FILE: &str = "synced";
const CACHE_WHILE_FILLING: u64 = 32 << 20;

pub struct Database {
    pub sled: Arc<SledTree>,
    path: PathBuf,
}

impl Database {
    /// Opens the database and returns it with its meta row. Only a folder that `is_new` is expected to have none yet.
    pub fn open(path: &Path, is_new: bool, cache_bytes: u64) -> Result<(Self, Meta)> {
        let synced: Option<u64> =
            fs::read_to_string(path.join(PROGRESS_FILE)).ok().and_then(|text| text.trim().parse().ok());
        let sled = SledTree::open(path, cache_bytes)?;
        let tree: Arc<dyn Tree> = sled.clone();
        let mut meta = tree.get(&keys::meta())?.unwrap_or_default();
        if synced.is_some_and(|synced| synced > meta.progress()) {
            return Err(Error::Damaged("its latest changes are lost".into()));
        }
        let mut batch = Batch::new(&tree);
        if synced.is_none() && !is_new {
            log::warn!(path:% = path.display(); "the store may have lost changes, so consumers must start again without a cursor");
            begin_new_history(&mut batch, &mut meta)?;
        }
        begin_first_history(&mut batch, &mut meta)?;
        batch.apply()?;
        let database = Self { sled, path: path.to_owned() };
        database.sync(meta.progress())?;
        disk::sync_all_within(path)?;
        disk::sync(&path.join(".."))?;
        Ok((database, meta))
    }

    /// Makes a database with what `fill` puts into it, and closes it.
    pub fn create(path: &Path, fill: impl FnOnce(&mut Batch) -> Result<()>) -> Result<()> {
        let database = Self { sled: SledTree::open(path, CACHE_WHILE_FILLING)?, path: path.to_owned() };
        let tree = database.tree();
        let mut batch = Batch::new(&tree);
        fill(&mut batch)?;
        batch.apply()?;
        database.sync(tree.get(&keys::meta())?.unwrap_or_default().progress())?;
        drop(tree);
        drop(database);
        files::wait_until_closed(path)
    }

    /// Copies all that is stored to a new database at `path`, while writes go on, and has `swap` put that in this one's place.
    pub fn compact(&self, path: &Path, swap: impl FnOnce() -> Result<()>) -> Result<()> {
        let snapshot = self.sled.snapshot();
        Self::create(path, |batch| migrate::copy(FORMAT, snapshot.all(), batch))?;
        self.sled.replace_with(SledTree::open(path, CACHE_WHILE_FILLING)?, &snapshot, || {
            files::wait_until_closed(path)?;
            swap()
        })
    }

    pub fn tree(&self) -> Arc<dyn Tree> {
        self.sled.clone()
    }

    /// Brings all that is written to the disk. `progress` must have been reached before the call.
    pub fn sync(&self, progress: u64) -> Result<()> {
        // Through the tree, so that a compaction does not replace the files meanwhile.
        self.sled.flush_then(|| self.sync_files(progress))
    }

    fn sync_files(&self, progress: u64) -> Result<()> {
        // The tree keeps its pages small, so this folder should be empty.
        let large_pages = self.path.join("blobs");
        if fs::read_dir(&large_pages)?.next().is_some() {
            disk::sync_all_within(&large_pages)?;
        }
        disk::sync(&self.path.join("db"))?;
        // This needs no sync of its own, since an older number only makes the check more lenient.
        let file = OpenOptions::new().create(true).write(true).truncate(false).open(self.path.join(PROGRESS_FILE))?;
        Ok(file.write_all_at(format!("{progress:020}\n").as_bytes(), 0)?)
    }
}
