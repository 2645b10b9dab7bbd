//! Feeds. Each item is found, mended if it needs that, and read into elements, of which its fields are made.
//!
//! feed-rs reads an item's id, title, dates, categories, summary and content ([`library`]). What it drops is read by
//! [`xml`] or [`json`].

mod channel;
mod collector;
mod element;
mod item;
pub(super) mod json;
mod library;
mod media;
mod people;
mod skipping;
pub(super) mod xml;
