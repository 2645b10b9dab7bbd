//! sled's own database, which a compaction replaces while the node runs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::error::{Error, Result};
use crate::folder::disk::make_private_folder;
use crate::layout::tree::Pair;
use crate::lock::locked;

/// Whoever uses the database takes a handle for one step only, so that a replacement can wait for the last to go.
pub struct Files {
    path: PathBuf,
    cache_bytes: u64,
    /// `None` if a replacement has failed.
    db: Mutex<Option<Arc<sled::Db>>>,
}

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Self {
        match error {
            sled::Error::Io(error) if error.kind() != std::io::ErrorKind::UnexpectedEof => error.into(),
            sled::Error::Corruption { .. } => Self::Damaged("a checksum in its files is wrong".into()),
            other => Self::Damaged(other.to_string()),
        }
    }
}

/// sled panics on some damaged files.
fn guarded<T>(work: impl FnOnce() -> sled::Result<T>) -> Result<T> {
    let panicked = |_| Error::Damaged("sled cannot make sense of its files".into());
    Ok(catch_unwind(AssertUnwindSafe(work)).map_err(panicked)??)
}

impl Files {
    pub fn open(path: &Path, cache_bytes: u64) -> Result<Self> {
        Ok(Self { path: path.to_owned(), cache_bytes, db: Mutex::new(Some(open_sled(path, cache_bytes)?.into())) })
    }

    /// `step` must take no lock.
    pub fn with<T>(&self, step: impl FnOnce(&sled::Db) -> sled::Result<T>) -> Result<T> {
        let db = locked(&self.db).clone().ok_or_else(|| Error::Failed("it could not be opened again".into()))?;
        guarded(|| step(&db))
    }

    /// Closes the database, has `replace` put another in its place, and opens that. All other use waits meanwhile.
    pub fn replace(&self, replace: impl FnOnce() -> Result<()>) -> Result<()> {
        let mut db = locked(&self.db);
        *db = None;
        wait_until_closed(&self.path)?;
        replace()?;
        *db = Some(open_sled(&self.path, self.cache_bytes)?.into());
        Ok(())
    }
}

/// Opens a sled database of any format.
pub fn open_sled(path: &Path, cache_bytes: u64) -> Result<sled::Db> {
    // A snapshot file that a kill left half written makes sled report corruption, though its log has everything.
    for entry in std::fs::read_dir(path).into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(|name| name.starts_with("snap.") && name.ends_with(".generating")) {
            std::fs::remove_file(entry.path())?;
        }
    }
    wait_until_closed(path)?;
    make_private_folder(path)?;
    guarded(|| sled::Config::new().path(path).cache_capacity(cache_bytes.max(1 << 20)).open())
}

/// sled's threads hold on to a database for a moment after it has been dropped.
pub fn wait_until_closed(path: &Path) -> Result<()> {
    if let Ok(file) = std::fs::File::open(path.join("db")) {
        file.lock()?;
    }
    Ok(())
}

/// Reads all of a database that has no parts, as format 1 had none.
pub fn plain_pairs(db: &sled::Db) -> impl Iterator<Item = Result<Pair>> {
    let mut pairs = db.iter();
    let mut next_pair = move || {
        let Some((key, value)) = pairs.next().transpose()? else { return Ok(None) };
        age_cache(db, &key, value.len())?;
        Ok(Some((key.to_vec(), value.to_vec())))
    };
    std::iter::from_fn(move || guarded(&mut next_pair).transpose())
}

/// sled evicts pages only after 64 accesses to one of its 256 cache shards, and a scan makes one access to each page,
/// however large. Looking large values up again keeps a long scan from holding gigabytes.
pub fn age_cache(db: &sled::Db, key: &[u8], value_bytes: usize) -> sled::Result<()> {
    for _ in 0..(value_bytes / 1024).min(16) {
        db.contains_key(key)?;
    }
    Ok(())
}
