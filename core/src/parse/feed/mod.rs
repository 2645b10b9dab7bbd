//! Feeds. [`xml`] and [`json`] read a document into elements, and the other modules make fields of those.

mod channel;
mod collector;
mod core_model;
mod element;
mod item;
pub(super) mod json;
mod media;
mod people;
pub(super) mod xml;
mod xml_text;
