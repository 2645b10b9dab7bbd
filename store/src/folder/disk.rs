//! Making, syncing and removing the store's files. Every sync of the store goes through here.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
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

/// Makes a folder that only its owner can enter, or closes the one that is there to others. The data folder around it
/// may be open, so that a consumer can reach its exports.
pub fn make_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)?;
    if let Err(error) = fs::set_permissions(path, Permissions::from_mode(0o700)) {
        log::warn!(path:% = path.display(), error:%; "this folder holds private data, and cannot be closed to other users");
    }
    Ok(())
}
