//! The rules **story** and **brief**: grouping entries by event, and three bullets about each.

pub mod brief;
pub mod budget;
mod cluster;
pub mod coverage;
pub(crate) mod figures;
mod group;
pub mod model;
mod names;
mod report;
mod terms;
#[cfg(test)]
mod tests;

pub use cluster::{Headline, WINDOW};
pub use group::{Grouper, Grown};
pub use report::Report;
