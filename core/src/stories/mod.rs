//! The rules **story** and **brief**: grouping entries by event, and three bullets about each.

pub mod brief;
mod group;
pub mod model;
mod terms;
#[cfg(test)]
mod tests;

pub use group::{Grouper, Grown, Headline, WINDOW};
