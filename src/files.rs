//! Reading the files that people save, and writing files that appear only when they are whole.

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use kibar_core::config::Size;
use tempfile::NamedTempFile;

/// A file's bytes, or with `-` those of standard input.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let read = || -> Result<_> {
        let is_stdin = path == Path::new("-");
        let file: Box<dyn Read> = if is_stdin { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
        let mut bytes = Vec::new();
        if !is_stdin && fs::metadata(path)?.len() > limit
            || file.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit
        {
            bail!("it is larger than the limit of {}", Size(limit));
        }
        Ok(bytes)
    };
    read().with_context(|| path.display().to_string())
}

/// A small text file in UTF-8, or in the encoding that its BOM names.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read(path, 10_000_000)?).0.into())
}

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
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        let file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder);
        let file =
            file.map_err(|error| anyhow!("cannot write in the folder {}: {}", folder.display(), error.kind()))?;
        Ok(Self { file, path })
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    pub fn finish(self) -> Result<()> {
        let renamed = self.file().sync_all().and_then(|()| Ok(self.file.persist(&self.path)?));
        renamed.map(drop).with_context(|| self.path.display().to_string())
    }
}

pub fn write_private(path: &Path, text: &str) -> Result<()> {
    let draft = Draft::private(path)?;
    draft.file().write_all(text.as_bytes()).with_context(|| path.display().to_string())?;
    draft.finish()
}
