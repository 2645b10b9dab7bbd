//! Bringing files to the disk. Every sync of the store goes through here.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Syncs a file's content, or the names in a folder.
pub fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()?;
    #[cfg(test)]
    power_cut::note_sync(path);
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

/// A model of a disk that keeps nothing but what this thread has synced.
#[cfg(test)]
pub mod power_cut {
    use std::cell::RefCell;
    use std::collections::HashMap;
    use std::ffi::OsString;
    use std::fs;
    use std::os::unix::fs::MetadataExt;
    use std::path::Path;

    enum Synced {
        File(Vec<u8>),
        /// Each name with its inode.
        Folder(Vec<(OsString, u64)>),
    }

    thread_local! {
        /// By inode. It is `None` until a test asks for the model.
        static DISK: RefCell<Option<HashMap<u64, Synced>>> = const { RefCell::new(None) };
    }

    pub fn begin_recording() {
        DISK.set(Some(HashMap::new()));
    }

    pub(super) fn note_sync(path: &Path) {
        DISK.with_borrow_mut(|disk| {
            let Some(disk) = disk else { return };
            let synced = if path.is_dir() {
                let entries = fs::read_dir(path).unwrap().flatten();
                Synced::Folder(entries.map(|entry| (entry.file_name(), entry.metadata().unwrap().ino())).collect())
            } else {
                Synced::File(fs::read(path).unwrap())
            };
            disk.insert(path.metadata().unwrap().ino(), synced);
        });
    }

    /// Writes what a power cut at this moment would leave of `folder`.
    pub fn copy_what_survives(folder: &Path, to: &Path) {
        DISK.with_borrow(|disk| write_inode(disk.as_ref().unwrap(), folder.metadata().unwrap().ino(), to));
    }

    fn write_inode(disk: &HashMap<u64, Synced>, inode: u64, to: &Path) {
        match disk.get(&inode) {
            Some(Synced::File(content)) => fs::write(to, content).unwrap(),
            Some(Synced::Folder(entries)) => {
                fs::create_dir_all(to).unwrap();
                for (name, inode) in entries {
                    write_inode(disk, *inode, &to.join(name));
                }
            }
            None => {}
        }
    }
}
