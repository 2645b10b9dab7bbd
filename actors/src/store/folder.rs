//! The data folder: whose it is, which format it has, and who holds it.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};

pub const FORMAT: u32 = 1;
const FORMAT_FILE: &str = "FORMAT";
const FORMAT_LINE: &str = "kibar store format ";

/// A data folder that this process alone holds.
pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Takes the folder, making it if need be, or returns `None` while another process holds it. A folder that is not
    /// ours, or is of a newer format, is refused untouched.
    pub fn lock(path: &Path) -> Result<Option<Self>> {
        let refuse = |why: String| Error::Refused(format!("the data folder {} {why}", path.display()));
        let unusable = |error: std::io::Error| refuse(format!("cannot be used: {error}"));
        DirBuilder::new().recursive(true).mode(0o700).create(path).map_err(unusable)?;
        let lock = File::open(path).map_err(unusable)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(unusable(error)),
            Ok(()) => {}
        }
        let mark = match fs::read_to_string(path.join(FORMAT_FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => String::new(),
            mark => mark.map_err(unusable)?,
        };
        let mut names = fs::read_dir(path).map_err(unusable)?.flatten().map(|entry| entry.file_name());
        match mark.trim().strip_prefix(FORMAT_LINE).and_then(|number| number.parse::<u32>().ok()) {
            Some(FORMAT) => {}
            Some(other) => {
                return Err(refuse(format!(
                    "has store format {other}, and this Kibar reads only {FORMAT}; use a newer Kibar"
                )));
            }
            None if mark.is_empty() && names.all(|name| name == "lost+found" || name == FORMAT_FILE) => {
                let mut file = File::create(path.join(FORMAT_FILE)).map_err(unusable)?;
                writeln!(file, "{FORMAT_LINE}{FORMAT}").and_then(|()| file.sync_all()).map_err(unusable)?;
            }
            None => return Err(refuse("holds files that are not a Kibar store; choose an empty folder".into())),
        }
        Ok(Some(Self { path: path.to_owned(), _lock: lock }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn database(&self) -> PathBuf {
        self.path.join("sled")
    }

    /// A snapshot that a kill left half written makes sled report corruption, though its log has everything.
    pub(super) fn remove_torn_snapshots(&self) -> Result<()> {
        for entry in fs::read_dir(self.database()).into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_some_and(|name| name.starts_with("snap.") && name.ends_with(".generating"))
            {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }

    pub(crate) fn free_bytes(&self) -> u64 {
        rustix::fs::statvfs(&self.path).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }
}
