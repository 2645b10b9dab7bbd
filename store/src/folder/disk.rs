//! Bringing files to the disk. Every sync of the store goes through here.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Syncs a file's content, or the names in a folder.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()?;
    #[cfg(test)]
    super::power_cut::note_sync(path);
    Ok(())
}

/// Syncs a folder with all that is in it.
pub fn sync_all_within(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let synced = if entry.file_type()?.is_dir() { sync_all_within(&entry.path()) } else { sync(&entry.path()) };
        match synced {
            // sled deletes the files that it no longer needs at any time.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            other => other?,
        }
    }
    sync(folder)
}

pub fn remove_folder_if_any(path: &Path) -> io::Result<()> {
    if path.exists() { fs::remove_dir_all(path) } else { Ok(()) }
}
