//! A portable copy of the store: a line that names the format, then a checksummed zstd stream of keys and values.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read as _, Write};
use std::path::Path;

use super::codec::{decode, encode};
use super::db::Store;
use super::folder::{FORMAT, Folder};
use super::keys;
use crate::error::{Error, Result};

const FIRST_LINE: &str = "kibar backup format ";

impl Store {
    /// Only the writer can call this safely, since a scan is no snapshot.
    pub fn backup(&self, file: &File) -> Result<()> {
        let mut file = BufWriter::new(file);
        writeln!(file, "{FIRST_LINE}{FORMAT}")?;
        let mut stream = zstd::Encoder::new(file, 1)?;
        stream.include_checksum(true)?;
        for pair in self.db.iter() {
            for bytes in <[_; 2]>::from(self.scanned(pair)?) {
                stream.write_all(&(bytes.len() as u32).to_be_bytes())?;
                stream.write_all(&bytes)?;
            }
        }
        // No key is empty, so this marks the end.
        stream.write_all(&[0; 4])?;
        Ok(stream.finish()?.flush()?)
    }
}

/// Whether a file begins like a backup. An empty one does.
pub fn is_backup(path: &Path) -> bool {
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(FIRST_LINE.len() as u64).read_to_end(&mut start));
    read.is_ok() && FIRST_LINE.as_bytes().starts_with(&start)
}

fn read(path: &Path, mut found: impl FnMut(Vec<u8>, Vec<u8>) -> Result<()>) -> Result<()> {
    let refuse = |why: String| Error::Refused(format!("{}: {why}", path.display()));
    let damaged = |error: io::Error| refuse(format!("the backup is damaged ({error})"));
    let mut file = BufReader::new(File::open(path).map_err(|error| refuse(error.to_string()))?);
    let mut line = String::new();
    let _ = file.by_ref().take(64).read_line(&mut line);
    match line.trim().strip_prefix(FIRST_LINE).and_then(|number| number.parse().ok()) {
        Some(FORMAT) => {}
        Some(other) => return Err(refuse(format!("the backup has format {other}; use a newer Kibar"))),
        None => return Err(refuse("this is not a Kibar backup".into())),
    }
    let mut stream = zstd::Decoder::with_buffer(file).map_err(damaged)?;
    let mut field = || {
        let (mut length, mut bytes) = ([0; 4], Vec::new());
        stream.read_exact(&mut length)?;
        stream.by_ref().take(u32::from_be_bytes(length).into()).read_to_end(&mut bytes).map(|_| bytes)
    };
    loop {
        match field().map_err(damaged)? {
            key if key.is_empty() => break,
            key => found(key, field().map_err(damaged)?)?,
        }
    }
    // Reading to the end is what checks the checksum.
    io::copy(&mut stream, &mut io::sink()).map(drop).map_err(damaged)
}

impl Folder {
    /// Fills an empty store from a backup, under a new epoch. The store appears only when it is whole.
    pub fn restore(self, backup: &Path, epoch: u64) -> Result<()> {
        read(backup, |_, _| Ok(()))?;
        let (database, partial) = (self.database(), self.path().join("sled.partial"));
        let store = Store::open(self, 0)?;
        if store.meta().seq > 0 || store.publishers().all().next().is_some() {
            let folder = store.folder.path().display();
            return Err(Error::Refused(format!(
                "the store in {folder} has data; restore into an empty folder with --data"
            )));
        }
        let _ = fs::remove_dir_all(&partial);
        let db = sled::Config::new().path(&partial).cache_capacity(16 << 20).open()?;
        read(backup, |key, mut value| {
            if key == keys::meta().0 {
                value = encode(&keys::meta(), &super::values::Meta { epoch, ..decode(&keys::meta(), &value)? })?;
            }
            Ok(db.insert(key, value).map(drop)?)
        })?;
        db.flush()?;
        drop(db);
        File::open(partial.join("db"))?.sync_all()?;
        fs::remove_dir_all(&database)?;
        Ok(fs::rename(partial, database)?)
    }
}
