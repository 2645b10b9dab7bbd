//! The [`Store`] interface over sled.

use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use kibar_core::politeness::publisher::Publishers;
use kibar_core::state::{Loaded, State, Tables};
use tokio::sync::watch;

use super::database::Database;
use super::migrate;
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::interface::{Store, Summary};
use crate::layout::listing::HasTree;
use crate::layout::rows::Meta;
use crate::layout::tree::Tree;
use crate::layout::view::View;
use crate::layout::{backup, commit, history, keys, load, verify};
use crate::lock::locked;

pub struct SledStore {
    database: Database,
    committed: Mutex<Committed>,
    /// How many commits had ended before the last sync began. A sync holds this lock throughout.
    synced_commits: Mutex<u64>,
    summary: watch::Sender<Summary>,
    compacting: Mutex<()>,
    /// What a kill is to go back to, in a test.
    #[cfg(feature = "kills")]
    last_flush: Mutex<Option<super::tree::Snapshot>>,
    // Last, so that the folder's lock outlives the database.
    folder: Folder,
}

/// What is kept in memory as it was last committed.
struct Committed {
    meta: Meta,
    publishers: Arc<Publishers>,
    /// How many commits have begun since the store was opened. Readers may see one before it has ended.
    begun: u64,
    ended: u64,
}

impl SledStore {
    /// Opens the folder's store. One of an older format is migrated first.
    pub fn open(mut folder: Folder, cache_bytes: u64) -> Result<Self> {
        folder.refuse_if_for_postgres()?;
        folder.recover()?;
        migrate::migrate_folder(&mut folder)?;
        let (database, meta) = Database::open(&folder.database(), folder.is_new, cache_bytes)?;
        let publishers = Arc::new(database.tree().get(&keys::publishers())?.unwrap_or_default());
        Ok(Self {
            database,
            summary: watch::Sender::new(meta.summary.clone()),
            committed: Mutex::new(Committed { meta, publishers, begun: 0, ended: 0 }),
            synced_commits: Mutex::default(),
            compacting: Mutex::default(),
            #[cfg(feature = "kills")]
            last_flush: Mutex::default(),
            folder,
        })
    }

    /// Fills an empty store from a backup of any format. Old cursors are no longer valid in it, and it gives no id
    /// that the original may have given since.
    pub fn restore(mut folder: Folder, backup: &Path) -> Result<()> {
        backup::check(backup)?;
        folder.refuse_if_for_postgres()?;
        folder.recover()?;
        if has_data(&folder)? {
            let folder = folder.path().display();
            let problem = format!("the store in {folder} has data; restore into an empty folder with --data");
            return Err(Error::Refused(problem));
        }
        folder.replace_database(|path| Database::create(path, |batch| backup::restore(backup, batch)))
    }

    fn commit(&self, state: &mut State) -> Result<()> {
        let mut committed = self.committed();
        committed.begun += 1;
        let meta = committed.meta.clone();
        drop(committed);

        let meta = commit::commit(&self.tree(), &meta, state)?.meta;
        let summary = meta.summary.clone();
        let mut committed = self.committed();
        committed.meta = meta;
        committed.ended = committed.begun;
        committed.publishers = state.publishers.clone();
        drop(committed);
        if *self.summary.borrow() != summary {
            self.summary.send_replace(summary);
        }
        if state.effects.must_sync { self.sync() } else { Ok(()) }
    }

    fn committed(&self) -> MutexGuard<'_, Committed> {
        locked(&self.committed)
    }
}

/// For the tests of what a kill loses, which is all that was written since sled last flushed by itself or was synced.
#[cfg(feature = "kills")]
impl SledStore {
    /// Stands for sled's own last flush before the kill.
    pub fn flush_for_the_last_time(&self) {
        *locked(&self.last_flush) = Some(self.database.sled.snapshot());
    }

    pub fn lose_what_was_not_flushed(&self) -> Result<()> {
        locked(&self.last_flush).take().map_or(Ok(()), super::tree::Snapshot::roll_back)?;
        let meta = self.tree().get(&keys::meta())?.unwrap_or_default();
        self.summary.send_replace(meta.summary.clone());
        let mut committed = self.committed();
        committed.meta = meta;
        committed.publishers = Arc::new(self.tree().get(&keys::publishers())?.unwrap_or_default());
        Ok(())
    }
}

/// Looks without migrating, since a folder that is refused must keep its format.
fn has_data(folder: &Folder) -> Result<bool> {
    if !folder.has_database() {
        return Ok(false);
    }
    if folder.format() == 1 {
        return migrate::format_1_has_data(folder);
    }
    let (database, _) = Database::open(&folder.database(), false, 0)?;
    history::has_data(&database.tree())
}

impl HasTree for SledStore {
    fn tree(&self) -> Arc<dyn Tree> {
        self.database.tree()
    }
}

impl Store for SledStore {
    fn load(&self, tables: &mut Tables) -> Result<()> {
        load::load(&self.tree(), tables)
    }

    fn transact(&self, decision: &mut dyn FnMut(&mut State) -> Loaded<bool>) -> Result<State> {
        let mut state = State::new(self.publishers());
        if state.decide(|tables| self.load(tables), decision)? {
            self.commit(&mut state)?;
        }
        Ok(state)
    }

    fn catch_up(&self) -> Result<()> {
        // No other process writes to this store.
        Ok(())
    }

    fn sync(&self) -> Result<()> {
        let mut synced_commits = locked(&self.synced_commits);
        let committed = self.committed();
        let Committed { begun, ended, .. } = *committed;
        let progress = committed.meta.progress();
        drop(committed);
        if begun > *synced_commits {
            self.database.sync(progress)?;
            *synced_commits = ended;
            #[cfg(feature = "kills")]
            if let Some(last_flush) = &mut *locked(&self.last_flush) {
                *last_flush = self.database.sled.snapshot();
            }
        }
        Ok(())
    }

    fn watch(&self) -> watch::Receiver<Summary> {
        self.summary.subscribe()
    }

    fn publishers(&self) -> Arc<Publishers> {
        self.committed().publishers.clone()
    }

    fn backup(&self, to: &mut dyn Write) -> Result<()> {
        backup::write(&self.database.sled.snapshot(), to)
    }

    fn verify(&self) -> Result<Vec<String>> {
        verify::verify(&self.database.sled.snapshot())
    }

    fn compact(&self) -> Result<()> {
        let Ok(_alone) = self.compacting.try_lock() else {
            return Err(Error::Refused("the store is being compacted already".into()));
        };
        self.folder.with_draft(|draft| self.database.compact(draft, || self.folder.adopt_draft()))
    }

    fn bytes_used(&self) -> u64 {
        self.database.sled.bytes_on_disk()
    }

    fn bytes_free(&self) -> u64 {
        self.folder.free_bytes()
    }
}
