//! The real actors in virtual time, against sites in memory. A test of a rule bears the rule's name.

mod articles;
mod backing_off;
mod corrections;
mod discovery;
mod explanations;
mod exports;
mod faults;
mod finding;
mod full_text;
mod load;
mod offline;
mod pace;
mod pages;
mod people;
mod platforms;
mod polling;
mod postgres;
mod races;
mod reload;
mod robots;
mod simulation;
mod sitemaps;
mod stories;
mod strangers;
mod subscriptions;
mod takedowns;
mod users;
mod web;
mod webhook;
mod websub;
mod world;

use std::time::Duration;

use kibar_core::model::records::SourceState;
use kibar_core::model::rule::Rule;
use kibar_core::outcome::commands::Leaver;
use kibar_core::time::{DAY, HOUR, MINUTE, SECOND};
use tokio::time::sleep;
use web::{Reply, feed, item, page};
use world::World;

use crate::{ImportOptions, Mode};

/// Asserts that each wait is at least the one wanted, and at most its jitter of a tenth and a timer's tick more.
#[track_caller]
fn assert_waits(waits: &[Duration], wanted: &[Duration]) {
    const TICK: Duration = Duration::from_millis(100);
    let fits = |(wait, wanted): (&Duration, &Duration)| (*wanted..=wanted.mul_f64(1.1) + TICK).contains(wait);
    assert!(waits.len() >= wanted.len() && waits.iter().zip(wanted).all(fits), "{waits:?} are not {wanted:?}");
}

fn by_ref(reference: &str) -> ImportOptions {
    ImportOptions { reference: Some(reference.into()), is_private: false }
}
