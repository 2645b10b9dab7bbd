//! Kibar's decisions: settings, records, politeness rules and parsers. No I/O, no clock and no actors.
//!
//! This crate is the inside of the `kibar` program and is not published.

pub mod address;
pub mod cadence;
pub mod config;
pub mod host;
pub mod http;
pub mod icon;
pub mod identity;
pub mod ids;
pub mod job;
pub mod limits;
pub mod offline;
pub mod page;
pub mod parse;
pub mod publisher;
pub mod records;
pub mod robots;
pub mod rule;
pub mod signing;
pub mod sitemap;
pub mod source;
pub mod stories;
pub mod text;
pub mod time;
pub mod urls;
pub mod websub;
