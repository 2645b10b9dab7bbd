//! Grouping entries by event, and a title and three bullets for each story.

mod answer;
pub mod brief;
pub mod budget;
mod cluster;
pub(crate) mod counts;
pub mod coverage;
mod group;
mod headlines;
pub(crate) mod latest;
pub mod model;
mod names;
mod numbers;
mod report;
mod reprints;
mod terms;
#[cfg(test)]
mod tests;

pub use cluster::{Headline, WINDOW};
pub use group::{Grouper, Grown};
pub use report::Report;
