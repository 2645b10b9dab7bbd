//! Rows as bytes: MessagePack, and zstd over it for the large ones.
//!
//! A struct is an array that knows its length, so one that has gained fields with defaults still reads its old rows.

use std::cell::RefCell;

use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::bulk::{Compressor, Decompressor};

use super::key::Key;
use crate::error::{Error, Result};

const LEVEL: i32 = 1;
const LARGEST_VALUE: u64 = 1 << 30;

thread_local! {
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::new(Compressor::new(LEVEL).expect("a valid level"));
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub fn encode<V>(key: &Key<V>, value: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(if key.is_compressed() { 48 * 1024 } else { 1024 });
    append(&mut bytes, value)?;
    Ok(if key.is_compressed() { COMPRESSOR.with_borrow_mut(|zstd| zstd.compress(&bytes))? } else { bytes })
}

pub fn append(bytes: &mut Vec<u8>, value: &impl Serialize) -> Result<()> {
    rmp_serde::encode::write(bytes, value).map_err(|error| Error::Failed(error.to_string()))
}

/// Reads back the values that [`append`] has written.
pub fn decode_each<V: DeserializeOwned>(mut bytes: &[u8]) -> Result<Vec<V>> {
    let mut values = Vec::new();
    while !bytes.is_empty() {
        values.push(rmp_serde::from_read(&mut bytes).map_err(unreadable)?);
    }
    Ok(values)
}

pub fn decode<V: DeserializeOwned>(key: &Key<V>, bytes: &[u8]) -> Result<V> {
    let decoded =
        if key.is_compressed() { rmp_serde::from_slice(&decompress(bytes)?) } else { rmp_serde::from_slice(bytes) };
    decoded.map_err(unreadable)
}

pub fn decompress(bytes: &[u8]) -> Result<Vec<u8>> {
    let size = zstd::zstd_safe::get_frame_content_size(bytes).ok().flatten().filter(|&size| size < LARGEST_VALUE);
    let size = size.ok_or_else(|| unreadable("its size is not stated"))?;
    DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(bytes, size as usize)).map_err(unreadable)
}

pub fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::Damaged(format!("a stored value cannot be read, perhaps because a newer Kibar wrote it: {cause}"))
}
