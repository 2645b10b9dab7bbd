//! An open sled database, and the knowledge of how much of it is on the disk.
//!
//! sled takes a log whose end is cut off for an older, whole one. A small file beside it therefore says how far the
//! database had come at its last sync, so that such a loss is noticed.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use kibar_core::time::Time;
use ring::rand::SystemRandom;

use super::rows::Meta;
use super::tree::{self, Tree};
use super::view::{Batch, View};
use super::{disk, keys};
use crate::error::{Error, Result};

const PROGRESS_FILE: &str = "synced";
const CACHE_WHILE_FILLING: u64 = 32 << 20;

pub struct Database {
    pub tree: Arc<Tree>,
    path: PathBuf,
    progress_file: File,
}

impl Database {
    /// Opens the database and returns it with its meta row. Only a folder that `is_new` is expected to have none yet.
    pub fn open(path: &Path, is_new: bool, cache_bytes: u64) -> Result<(Self, Meta)> {
        let synced: Option<u64> =
            fs::read_to_string(path.join(PROGRESS_FILE)).ok().and_then(|text| text.trim().parse().ok());
        let tree = Tree::open(path, cache_bytes)?;
        let mut meta = tree.get(&keys::meta())?.unwrap_or_default();
        if synced.is_some_and(|synced| synced > meta.progress()) {
            return Err(Error::Damaged("its latest changes are lost".into()));
        }
        let mut batch = Batch::new(&tree);
        if synced.is_none() && !is_new {
            log::warn!(path:% = path.display(); "the store may have lost changes, so consumers must start again without a cursor");
            begin_new_history(&mut batch, &mut meta)?;
        }
        if meta.summary.epoch == 0 {
            meta.summary.epoch = new_epoch();
            batch.put(keys::meta(), &meta)?;
        }
        batch.apply()?;
        let database = Self::with_tree(path, tree)?;
        database.sync(meta.progress())?;
        disk::sync_all_within(path)?;
        disk::sync(&path.join(".."))?;
        Ok((database, meta))
    }

    /// Makes a database with what `fill` puts into it, and closes it.
    pub fn create(path: &Path, fill: impl FnOnce(&mut Batch) -> Result<()>) -> Result<()> {
        let database = Self::with_tree(path, Tree::open(path, CACHE_WHILE_FILLING)?)?;
        let mut batch = Batch::new(&database.tree);
        fill(&mut batch)?;
        batch.apply()?;
        database.sync(database.tree.get(&keys::meta())?.unwrap_or_default().progress())?;
        drop(database);
        tree::wait_until_closed(path)
    }

    fn with_tree(path: &Path, tree: Arc<Tree>) -> Result<Self> {
        let progress_file =
            OpenOptions::new().create(true).write(true).truncate(false).open(path.join(PROGRESS_FILE))?;
        Ok(Self { tree, path: path.to_owned(), progress_file })
    }

    /// Brings all that is written to the disk. `progress` must have been reached before the call.
    pub fn sync(&self, progress: u64) -> Result<()> {
        self.tree.flush()?;
        // The tree keeps its pages small, so this folder should be empty.
        let large_pages = self.path.join("blobs");
        if fs::read_dir(&large_pages)?.next().is_some() {
            disk::sync_all_within(&large_pages)?;
        }
        disk::sync(&self.path.join("db"))?;
        // This needs no sync of its own, since an older number only makes the check more lenient.
        Ok(self.progress_file.write_all_at(format!("{progress:020}\n").as_bytes(), 0)?)
    }
}

/// For a store that may be behind what has been seen of it: its old cursors are refused, and its ids skip ahead.
pub fn begin_new_history(batch: &mut Batch, meta: &mut Meta) -> Result<()> {
    meta.summary.epoch = new_epoch();
    batch.put(keys::meta(), meta)?;
    skip_numbers(batch)
}

pub fn skip_numbers(batch: &mut Batch) -> Result<()> {
    let wall = Time::default() + SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let mut numbering = batch.tree.get(&keys::numbering())?.unwrap_or_default();
    numbering.skip_ahead(wall, random_number() as u32);
    batch.put(keys::numbering(), &numbering)
}

fn new_epoch() -> u64 {
    random_number().max(1)
}

fn random_number() -> u64 {
    u64::from_le_bytes(ring::rand::generate(&SystemRandom::new()).expect("the system gives random bytes").expose())
}
