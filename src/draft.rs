//! Writing files and folders that appear only when they are whole.
//!
//! A draft has a hidden name, and its writer holds a lock on it. One that nobody holds was left by a killed process,
//! and the next draft in that folder clears it away.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tempfile::{NamedTempFile, TempDir};

const PREFIX: &str = ".kibar-";
const SUFFIX: &str = ".partial";

/// A file that takes its name only when it is whole.
pub struct Draft {
    file: NamedTempFile,
    path: PathBuf,
}

impl Draft {
    /// Only its owner can read it.
    pub fn private(path: &Path) -> Result<Self> {
        Self::begin(path, Permissions::from_mode(0o600))
    }

    /// It can be read like the file that it replaces, or else like any new file.
    pub fn ordinary(path: &Path) -> Result<Self> {
        Self::begin(path, fs::metadata(path).map_or(Permissions::from_mode(0o666), |old| old.permissions()))
    }

    fn begin(path: &Path, permissions: Permissions) -> Result<Self> {
        // Renaming would replace a device, or a link and not the file behind it.
        ensure!(path.is_file() || !path.exists(), "{} is not a regular file", path.display());
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = folder_of(&path);
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        remove_abandoned(folder);
        let file = locked_draft_in(folder, &permissions);
        let file =
            file.map_err(|error| anyhow!("cannot write in the folder {}: {}", folder.display(), error.kind()))?;
        Ok(Self { file, path })
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    pub fn finish(self) -> Result<()> {
        let renamed = self.file().sync_all().and_then(|()| Ok(self.file.persist(&self.path)?));
        renamed.and_then(|_| sync_name(&self.path)).with_context(|| self.path.display().to_string())
    }
}

pub fn write_private(path: &Path, text: &str) -> Result<()> {
    let draft = Draft::private(path)?;
    draft.file().write_all(text.as_bytes()).with_context(|| path.display().to_string())?;
    draft.finish()
}

/// A folder that takes its name only when it is whole. It is deleted if it is dropped before that.
pub struct FolderDraft {
    folder: TempDir,
    path: PathBuf,
    _lock: File,
}

impl FolderDraft {
    pub fn begin(path: &Path) -> Result<Self> {
        let parent = folder_of(path);
        remove_abandoned(parent);
        let begin = || -> io::Result<Self> {
            fs::create_dir_all(parent)?;
            loop {
                let folder = tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).tempdir_in(parent)?;
                let locked = File::open(folder.path()).and_then(|lock| lock.lock().map(|()| lock));
                // Another process may have taken it for abandoned just before it was locked.
                if folder.path().exists() {
                    return Ok(Self { folder, path: path.to_owned(), _lock: locked? });
                }
            }
        };
        begin().with_context(|| path.display().to_string())
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn finish(self) -> Result<()> {
        rename(self.folder.path(), &self.path)
    }
}

/// Renames a whole file or folder, and brings its new name to the disk.
pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).and_then(|()| sync_name(to)).with_context(|| to.display().to_string())
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Brings a file's name to the disk, unless its folder is one that we may write but not read.
fn sync_name(path: &Path) -> io::Result<()> {
    File::open(folder_of(path)).map_or(Ok(()), |folder| folder.sync_all())
}

fn locked_draft_in(folder: &Path, permissions: &Permissions) -> io::Result<NamedTempFile> {
    loop {
        let draft = tempfile::Builder::new()
            .prefix(PREFIX)
            .suffix(SUFFIX)
            .permissions(permissions.clone())
            .tempfile_in(folder)?;
        draft.as_file().lock()?;
        // Another process may have taken it for abandoned just before it was locked.
        if draft.as_file().metadata()?.nlink() > 0 {
            return Ok(draft);
        }
    }
}

/// What cannot be removed, such as another user's draft, is left alone.
fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_draft =
            entry.file_name().to_str().is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX));
        let Ok(kind) = entry.file_type() else { continue };
        if is_draft
            && (kind.is_file() || kind.is_dir())
            && let Ok(lock) = File::open(entry.path())
            && lock.try_lock().is_ok()
        {
            let _ = if kind.is_dir() { fs::remove_dir_all(entry.path()) } else { fs::remove_file(entry.path()) };
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    #[test]
    fn drafts_begun_at_once_do_not_clear_each_other_away() {
        let parent = TempDir::new().unwrap();
        let path = parent.path().join("export");
        let begin_many = || {
            for _ in 0..500 {
                let folder = FolderDraft::begin(&path).unwrap();
                let file = Draft::private(&path).unwrap();
                assert!(folder.folder().is_dir());
                assert!(file.file.path().is_file());
            }
        };
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(begin_many);
            }
        });
        assert_eq!(fs::read_dir(parent.path()).unwrap().count(), 0);
    }
}
