//! What a node tells about itself: its log lines and its figures.

pub mod host_log;
pub mod monitor;
pub mod outcome_log;
pub mod panics;
pub mod silence;
pub mod stats;
