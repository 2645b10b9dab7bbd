//! The data folder: whose it is, which format it has, who holds it, and how its database is replaced.

pub(crate) mod disk;
#[cfg(test)]
pub(crate) mod power_cut;

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::layout::FORMAT;

const FORMAT_FILE: &str = "FORMAT";
const FORMAT_LINE: &str = "kibar store format ";
/// It is there while the store of this folder is in PostgreSQL.
const POSTGRES_FILE: &str = "POSTGRES";
const DATABASE: &str = "sled";
/// A database that a migration, a restore or a compaction is filling.
const UNFINISHED_DATABASE: &str = "sled.partial";
/// One that is whole. It counts from the moment when the folder has the current format too.
const NEXT_DATABASE: &str = "sled.next";

/// A data folder that this process alone holds.
pub struct Folder {
    path: PathBuf,
    format: u32,
    /// Whether it became a data folder just now.
    pub(crate) is_new: bool,
    _lock: File,
}

impl Folder {
    /// Takes the folder, making it if need be, or returns `None` while another process holds it. A folder that is not
    /// ours, or is of a newer format, is refused untouched.
    pub fn lock(path: &Path) -> Result<Option<Self>> {
        let refuse = |why: String| Error::Refused(format!("the data folder {} {why}", path.display()));
        let unusable = |error: io::Error| refuse(format!("cannot be used: {error}"));
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unusable)?;
        let lock = File::open(path).map_err(unusable)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(unusable(error)),
            Ok(()) => {}
        }
        let line = match fs::read_to_string(path.join(FORMAT_FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            line => line.map_err(unusable)?,
        };
        let mut names = fs::read_dir(path).map_err(unusable)?.flatten().map(|entry| entry.file_name());
        let format = match line.trim().strip_prefix(FORMAT_LINE).and_then(|number| number.parse().ok()) {
            Some(format @ 1..=FORMAT) => format,
            Some(other) => {
                let why = format!("has store format {other}, and this Kibar reads up to {FORMAT}; use a newer Kibar");
                return Err(refuse(why));
            }
            None if line.is_empty() && names.all(|name| name == "lost+found" || name == FORMAT_FILE) => {
                write_format(&path.join(FORMAT_FILE)).map_err(unusable)?;
                // We may not be allowed to read the parent, and most file systems sync it with the folder.
                let _ = disk::sync(&path.join(".."));
                FORMAT
            }
            None => return Err(refuse("holds files that are not a Kibar store; choose an empty folder".into())),
        };
        Ok(Some(Self { path: path.to_owned(), format, is_new: line.is_empty(), _lock: lock }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn format(&self) -> u32 {
        self.format
    }

    pub(crate) fn database(&self) -> PathBuf {
        self.path.join(DATABASE)
    }

    pub(crate) fn has_database(&self) -> bool {
        self.database().exists()
    }

    /// Whether a node or a command has ever used the folder at this path.
    pub fn is_in_use(path: &Path) -> bool {
        fs::read_dir(path).is_ok_and(|mut entries| entries.any(|it| it.is_ok_and(|it| it.file_name() != "lost+found")))
    }

    pub(crate) fn note_postgres(&self) -> io::Result<()> {
        fs::write(self.path.join(POSTGRES_FILE), "This folder was last used with storage.url.\n")
    }

    /// A service may get `storage.url` from its environment, which a command that is typed does not have.
    pub(crate) fn refuse_if_for_postgres(&self) -> Result<()> {
        let file = self.path.join(POSTGRES_FILE);
        if !file.exists() {
            return Ok(());
        }
        Err(Error::Refused(format!(
            "the store of {} is in PostgreSQL, but storage.url is not set; set it or KIBAR_STORAGE__URL, \
             or delete {} to use the folder by itself",
            self.path.display(),
            file.display()
        )))
    }

    /// Finishes a replacement that was stopped after it had begun to count, and clears away any other.
    pub(crate) fn recover(&self) -> io::Result<()> {
        let unfinished = self.path.join(UNFINISHED_DATABASE);
        if self.format == FORMAT && unfinished.exists() {
            log::warn!(path:% = self.path.display(); "a restore or a compaction in this folder did not finish, and has changed nothing");
        }
        disk::remove_folder_if_any(&unfinished)?;
        let next = self.path.join(NEXT_DATABASE);
        if self.format < FORMAT {
            return disk::remove_folder_if_any(&next);
        }
        if next.exists() {
            disk::remove_folder_if_any(&self.database())?;
            fs::rename(next, self.database())?;
            disk::sync(&self.path)?;
        }
        Ok(())
    }

    /// Has `fill` make a database of the current format, and puts that in the place of the folder's own. However
    /// this is stopped, the folder is left with one of the two, whole.
    pub(crate) fn replace_database(&mut self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        self.with_draft(|draft| {
            fill(draft)?;
            self.finish_draft()
        })?;
        let format_draft = self.path.join(FORMAT_FILE).with_extension("partial");
        write_format(&format_draft)?;
        fs::rename(format_draft, self.path.join(FORMAT_FILE))?;
        disk::sync(&self.path)?;
        self.format = FORMAT;
        Ok(self.recover()?)
    }

    /// Lends the place for a new database, and clears that if `fill` fails.
    pub(crate) fn with_draft(&self, fill: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let draft = self.path.join(UNFINISHED_DATABASE);
        fill(&draft).inspect_err(|_| _ = fs::remove_dir_all(&draft))
    }

    fn finish_draft(&self) -> Result<()> {
        let draft = self.path.join(UNFINISHED_DATABASE);
        disk::sync_all_within(&draft)?;
        fs::rename(draft, self.path.join(NEXT_DATABASE))?;
        Ok(disk::sync(&self.path)?)
    }

    /// Puts the new database in the place of the folder's own, which has the current format. Both must be closed.
    pub(crate) fn adopt_draft(&self) -> Result<()> {
        self.finish_draft()?;
        Ok(self.recover()?)
    }

    pub(crate) fn free_bytes(&self) -> u64 {
        rustix::fs::statvfs(&self.path).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }
}

fn write_format(file: &Path) -> io::Result<()> {
    fs::write(file, format!("{FORMAT_LINE}{FORMAT}\n"))?;
    disk::sync(file)
}
