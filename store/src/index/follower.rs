//! The thread that keeps the index up with the store, from the first question on.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::files::Files;
use super::snapshot::Snapshot;
use crate::error::{Error, Result};
use crate::folder::disk::remove_folder_if_any;
use crate::interface::{Store, Summary};
use crate::layout::view::in_groups;
use crate::lock::locked;

const FOLDER: &str = "index";
/// Without a question, it catches up this often, so that the next one finds little left to do.
const FOLLOW_EVERY: Duration = Duration::from_secs(10);

pub struct Index {
    shared: Arc<Shared>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

pub enum Readiness {
    Ready(Snapshot),
    /// With how much of the work is done.
    Building {
        percent: u8,
    },
}

struct Shared {
    store: Arc<dyn Store>,
    folder: PathBuf,
    progress: Mutex<Progress>,
    changed: Condvar,
}

#[derive(Default)]
struct Progress {
    /// With the `seq` up to which it is whole.
    ready: Option<(u64, Snapshot)>,
    percent: u8,
    /// Why the last try to catch up failed. Whoever asks next takes it.
    error: Option<Error>,
    is_asked: bool,
    stop: Option<Stop>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stop {
    AtOnce,
    AfterMerges,
}

impl Index {
    /// It touches no file until it is asked.
    pub fn new(store: Arc<dyn Store>, data_folder: &Path) -> Self {
        let folder = data_folder.join(FOLDER);
        let shared = Shared { store, folder, progress: Mutex::default(), changed: Condvar::new() };
        Self { shared: Arc::new(shared), thread: Mutex::default() }
    }

    /// Waits so long for the index to hold every change that has been committed by now.
    pub fn catch_up(&self, within: Duration) -> Result<Readiness> {
        let shared = &self.shared;
        shared.store.catch_up()?;
        let wanted = shared.store.summary().seq;
        let follower = shared.clone();
        locked(&self.thread).get_or_insert_with(|| std::thread::spawn(move || follower.follow()));

        let snapshot_in =
            |progress: &Progress| Some(progress.ready.as_ref().filter(|(seq, _)| *seq >= wanted)?.1.clone());
        let mut progress = locked(&shared.progress);
        if let Some(snapshot) = snapshot_in(&progress) {
            return Ok(Readiness::Ready(snapshot));
        }
        progress.is_asked = true;
        shared.changed.notify_all();
        let is_waiting = |progress: &mut Progress| progress.error.is_none() && snapshot_in(progress).is_none();
        let waited = shared.changed.wait_timeout_while(progress, within, is_waiting);
        let (mut progress, _) = waited.unwrap_or_else(PoisonError::into_inner);
        match (snapshot_in(&progress), progress.error.take()) {
            (Some(snapshot), _) => Ok(Readiness::Ready(snapshot)),
            (None, Some(error)) => Err(error),
            (None, None) => Ok(Readiness::Building { percent: progress.percent }),
        }
    }

    /// Deletes the index. The next question has it built anew.
    pub fn erase(&self) -> Result<()> {
        self.stop(Stop::AtOnce, || Ok(remove_folder_if_any(&self.shared.folder)?))
    }

    pub fn close(&self, waits_for_merges: bool) {
        self.stop(if waits_for_merges { Stop::AfterMerges } else { Stop::AtOnce }, || ());
    }

    /// No question starts the thread again before `then` has ended.
    fn stop<T>(&self, stop: Stop, then: impl FnOnce() -> T) -> T {
        let mut thread = locked(&self.thread);
        locked(&self.shared.progress).stop = Some(stop);
        self.shared.changed.notify_all();
        if let Some(thread) = thread.take() {
            let _ = thread.join();
        }
        *locked(&self.shared.progress) = Progress::default();
        then()
    }
}

impl Drop for Index {
    fn drop(&mut self) {
        self.close(false);
    }
}

impl Shared {
    fn follow(&self) {
        let mut files = catch_unwind(AssertUnwindSafe(|| Files::open(&self.folder))).unwrap_or_default();
        loop {
            let caught_up = catch_unwind(AssertUnwindSafe(|| self.catch_up(&mut files)));
            let caught_up = caught_up.unwrap_or_else(|_| Err(Error::Failed("the search index failed".into())));
            let mut progress = locked(&self.progress);
            progress.error = caught_up.err();
            if let Some(error @ Error::Failed(_)) = &progress.error {
                log::warn!(error:%; "the search index will be built anew");
                progress.ready = None;
                files = None;
            }
            self.changed.notify_all();
            let is_idle = |progress: &mut Progress| !progress.is_asked && progress.stop.is_none();
            // One that has failed is tried again only for a question, since its disk may be full.
            let pause = if files.is_some() { FOLLOW_EVERY } else { Duration::MAX };
            let waited = self.changed.wait_timeout_while(progress, pause, is_idle);
            let stop = waited.unwrap_or_else(PoisonError::into_inner).0.stop;
            match stop {
                Some(Stop::AfterMerges) => {
                    if let Some(files) = files {
                        files.close();
                    }
                    return;
                }
                Some(Stop::AtOnce) => return,
                None => {}
            }
        }
    }

    fn catch_up(&self, files: &mut Option<Files>) -> Result<()> {
        locked(&self.progress).is_asked = false;
        // The last round may have read changes of other nodes that the summary does not tell of yet.
        self.store.catch_up()?;
        let summary = self.store.summary();
        let files = match files {
            Some(files) if summary.check(files.cursor).is_ok() => files,
            _ => {
                locked(&self.progress).ready = None;
                *files = None;
                log::info!("building the search index");
                files.insert(Files::create(&self.folder, &summary)?)
            }
        };
        let expected = changes_to_expect(&summary, files.cursor.seq);
        let mut done = 0;
        for changes in in_groups(self.store.changes_after(files.cursor.seq), |(_, change)| change.bytes()) {
            let changes = changes?;
            files.add(&*self.store, &changes)?;
            done += changes.len() as u64;
            let mut progress = locked(&self.progress);
            progress.percent = (100 * done / expected.max(1)).min(99) as u8;
            if progress.stop.is_some() {
                return Ok(());
            }
        }
        files.cursor.seq = files.cursor.seq.max(summary.seq);
        files.commit(&*self.store)?;
        let snapshot = files.snapshot()?;
        let mut progress = locked(&self.progress);
        progress.ready = Some((summary.seq, snapshot));
        progress.percent = 0;
        Ok(())
    }
}

/// The sequence holds only the latest change of each record.
fn changes_to_expect(summary: &Summary, after: u64) -> u64 {
    let counts = &summary.counts;
    summary.changes_after(after).min(counts.sources.values().sum::<u64>() + counts.entries + counts.stories)
}
