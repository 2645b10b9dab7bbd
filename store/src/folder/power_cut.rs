//! A model of a disk that keeps nothing but what this thread has synced.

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
