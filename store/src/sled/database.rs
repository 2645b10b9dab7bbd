//! An open sled database, and the knowledge of how much of it is on the disk.
//!
//! sled takes a log whose end is cut off for an older, whole one. A small file beside it therefore says how far the
//! database had come at its last sync, so that such a loss is noticed.

use std::fs::{self, File, OpenOptions};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kibar_core::state::rows::RunState;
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
    /// Opens the database, making it if need be, and returns it with its meta row.
    pub fn open(path: &Path, cache_bytes: u64) -> Result<(Self, Meta)> {
        let progress_path = path.join(PROGRESS_FILE);
        let synced: Option<u64> = fs::read_to_string(&progress_path).ok().and_then(|text| text.trim().parse().ok());
        let is_new = !path.exists();
        let tree = Tree::open(path, cache_bytes)?;
        let mut meta = tree.get(&keys::meta())?.unwrap_or_default();
        if synced.is_some_and(|synced| synced > meta.progress()) {
            return Err(Error::Damaged(format!(
                "its latest changes are lost; if there is no backup, delete {} to go on with what is left",
                progress_path.display()
            )));
        }
        let mut batch = Batch::new(&tree);
        if synced.is_none() && !is_new {
            // Changes may have been lost, so the node is to be as careful as after a kill.
            let run = tree.get(&keys::run())?.unwrap_or_default();
            batch.put(keys::run(), &RunState { is_open: true, ..run })?;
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

pub fn new_epoch() -> u64 {
    random_number().max(1)
}

pub fn random_number() -> u64 {
    u64::from_le_bytes(ring::rand::generate(&SystemRandom::new()).expect("the system gives random bytes").expose())
}
