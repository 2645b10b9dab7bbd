//! The plain data that every other part speaks in: ids, jobs, entries, exported records and the names of the rules.

pub mod ids;
pub mod job;
pub mod records;
pub mod rule;
