//! Reading the files that people save.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail};
use kibar_core::config::Size;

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
