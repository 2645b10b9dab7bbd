//! The rules **story** and **brief**: grouping entries by event, and three bullets about each.

pub mod brief;
pub mod budget;
mod cluster;
pub mod coverage;
mod group;
pub mod model;
mod names;
mod terms;
#[cfg(test)]
mod tests;

pub use cluster::{Headline, WINDOW};
pub use group::{Grouper, Grown};
