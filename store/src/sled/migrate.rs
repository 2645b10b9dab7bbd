//! Carrying a data folder of an older format forward. The old rows are only read.

use std::path::Path;
use std::time::{Duration, Instant};

use super::database::Database;
use super::files;
use crate::error::{Error, Result};
use crate::folder::Folder;
use crate::layout::FORMAT;
use crate::layout::history::skip_numbers;
use crate::layout::migrate::{STEPS, copy, step_of};
use crate::layout::tree::Pair;
use crate::layout::view::View;

const REPORT_EVERY: Duration = Duration::from_secs(2);
const CACHE_FOR_READING: u64 = 16 << 20;

/// Brings the folder to the current format, if it is not there yet.
pub fn migrate_folder(folder: &mut Folder) -> Result<()> {
    let from = folder.format();
    // With `storage.url`, a folder has had no database.
    if from < FORMAT && !folder.has_database() {
        return folder.replace_database(|path| Database::create(path, |_| Ok(())));
    }
    if from == FORMAT {
        return Ok(());
    }
    log::warn!(from, to = FORMAT; "migrating the store; this happens once, and it is safe to stop");
    let old_path = folder.database();
    let migrated = folder.replace_database(|path| {
        if from == 1 {
            copy_format_1(&old_path, path)?
        } else {
            copy_format_2(&old_path, path)?
        }
        files::wait_until_closed(&old_path)
    });
    migrated.map_err(|error| match error {
        Error::Failed(cause) => Error::Failed(format!(
            "it could not be migrated ({cause}); nothing is lost, and the migration needs room for a second copy"
        )),
        other => other,
    })?;
    log::warn!(from, to = FORMAT; "the store is migrated");
    Ok(())
}

fn copy_format_1(old_path: &Path, new_path: &Path) -> Result<()> {
    let old = files::open_sled(old_path, CACHE_FOR_READING)?;
    Database::create(new_path, |batch| {
        copy(1, with_progress(files::plain_pairs(&old)), batch)?;
        // Format 1 cannot tell whether it has ever lost a record whose id someone has seen.
        skip_numbers(batch)
    })
}

fn copy_format_2(old_path: &Path, new_path: &Path) -> Result<()> {
    let (old, _) = Database::open(old_path, false, CACHE_FOR_READING)?;
    Database::create(new_path, |batch| copy(2, with_progress(old.tree().all()), batch))
}

/// Whether a folder of format 1 has ever had a record or a publisher's request.
pub fn format_1_has_data(folder: &Folder) -> Result<bool> {
    let old = files::open_sled(&folder.database(), CACHE_FOR_READING)?;
    Ok(old.contains_key(b"p")? || old.scan_prefix(b"c").next().transpose()?.is_some())
}

fn with_progress(pairs: impl Iterator<Item = Result<Pair>>) -> impl Iterator<Item = Result<Pair>> {
    let mut last_report = Instant::now();
    pairs.enumerate().map(move |(rows, pair)| {
        if let Ok((key, _)) = &pair
            && last_report.elapsed() >= REPORT_EVERY
        {
            last_report = Instant::now();
            let (step, table) = step_of(key);
            log::warn!(rows, step = format!("{step}/{}", STEPS.len()).as_str(), table; "migrating");
        }
        pair
    })
}
