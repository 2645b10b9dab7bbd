//! Values as bytes: postcard, and zstd over it for the large ones.

use std::cell::RefCell;

use serde::Serialize;
use serde::de::DeserializeOwned;
use zstd::bulk::{Compressor, Decompressor};

use super::keys::Key;
use crate::error::{Error, Result};

const LEVEL: i32 = 1;

thread_local! {
    static ZSTD: RefCell<(Compressor<'static>, Decompressor<'static>)> =
        RefCell::new((Compressor::new(LEVEL).expect("a valid level"), Decompressor::default()));
}

pub fn encode<V: Serialize>(key: &Key<V>, value: &V) -> Result<Vec<u8>> {
    let bytes = postcard::to_extend(value, Vec::with_capacity(512))?;
    Ok(if key.is_packed() { ZSTD.with_borrow_mut(|(zstd, _)| zstd.compress(&bytes))? } else { bytes })
}

pub fn decode<V: DeserializeOwned>(key: &Key<V>, bytes: &[u8]) -> Result<V> {
    if !key.is_packed() {
        return Ok(postcard::from_bytes(bytes)?);
    }
    let size = zstd::zstd_safe::get_frame_content_size(bytes).ok().flatten().filter(|&size| size < 1 << 30);
    let size = size.ok_or_else(|| Error::Store("a compressed value is damaged".into()))?;
    Ok(postcard::from_bytes(&ZSTD.with_borrow_mut(|(_, zstd)| zstd.decompress(bytes, size as usize))?)?)
}
