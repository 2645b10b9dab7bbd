//! Kibar's decisions: settings, records, politeness rules and parsers. No I/O, no clock and no actors.
//!
//! This crate is the inside of the `kibar` program and is not published.

pub mod cluster;
pub mod config;
mod display;
pub mod http;
pub mod known_feeds;
pub mod languages;
pub mod limits;
pub mod model;
pub mod outcome;
pub mod parse;
pub mod politeness;
mod sites;
pub mod sources;
pub mod state;
pub mod stories;
pub mod text;
pub mod time;
pub mod urls;
pub mod webhook;
