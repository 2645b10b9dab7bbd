//! A copy of the store in one file: a line that names the format, then a checksummed zstd stream of keys and values.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use super::history::begin_new_history;
use super::tree::Pair;
use super::view::{Batch, View};
use super::{FORMAT, keys, migrate};
use crate::error::{Error, Result};

const FIRST_LINE: &str = "kibar backup format ";

pub fn write(snapshot: &impl View, to: &mut dyn Write) -> Result<()> {
    let mut file = BufWriter::new(to);
    writeln!(file, "{FIRST_LINE}{FORMAT}")?;
    let mut stream = zstd::Encoder::new(file, 1)?;
    stream.include_checksum(true)?;
    for pair in snapshot.all() {
        let (key, value) = pair?;
        write_field(&mut stream, &key)?;
        write_field(&mut stream, &value)?;
    }
    // No key is empty, so this marks the end.
    write_field(&mut stream, &[])?;
    Ok(stream.finish()?.flush()?)
}

fn write_field(stream: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    stream.write_all(&(bytes.len() as u32).to_be_bytes())?;
    stream.write_all(bytes)
}

/// Whether a file begins like a backup. An empty one does.
pub fn is_backup(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(FIRST_LINE.len() as u64).read_to_end(&mut start));
    read.is_ok() && FIRST_LINE.as_bytes().starts_with(&start)
}

/// Reads a backup to its end, which checks its checksum.
pub fn check(path: &Path) -> Result<()> {
    Reader::open(path)?.try_for_each(|pair| pair.map(drop))
}

/// Fills an empty database from a backup, as a history of its own.
pub fn restore(path: &Path, batch: &mut Batch) -> Result<()> {
    let reader = Reader::open(path)?;
    migrate::copy(reader.format, reader, batch)?;
    let mut meta = batch.tree.get(&keys::meta())?.unwrap_or_default();
    begin_new_history(batch, &mut meta)
}

pub struct Reader {
    path: PathBuf,
    format: u32,
    stream: zstd::Decoder<'static, BufReader<File>>,
}

fn refusal(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::Refused(format!("{}: {why}", path.display()))
}

impl Reader {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(File::open(path).map_err(|error| refusal(path, error))?);
        let mut line = String::new();
        // A line that cannot be read is not the one that a backup begins with.
        let _ = file.by_ref().take(64).read_line(&mut line);
        let format = match line.trim().strip_prefix(FIRST_LINE).and_then(|number| number.parse().ok()) {
            Some(format @ 1..=FORMAT) => format,
            Some(other) => return Err(refusal(path, format!("the backup has format {other}; use a newer Kibar"))),
            None => return Err(refusal(path, "this is not a Kibar backup")),
        };
        Ok(Self { path: path.to_owned(), format, stream: zstd::Decoder::with_buffer(file)? })
    }

    fn field(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.stream.read_exact(&mut length)?;
        let mut bytes = Vec::new();
        self.stream.by_ref().take(u32::from_be_bytes(length).into()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn pair(&mut self) -> io::Result<Option<Pair>> {
        let key = self.field()?;
        if key.is_empty() {
            io::copy(&mut self.stream, &mut io::sink())?;
            return Ok(None);
        }
        Ok(Some((key, self.field()?)))
    }
}

impl Iterator for Reader {
    type Item = Result<Pair>;

    fn next(&mut self) -> Option<Result<Pair>> {
        self.pair().map_err(|error| refusal(&self.path, format!("the backup is damaged ({error})"))).transpose()
    }
}
