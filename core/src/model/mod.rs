//! The plain data that every other part speaks in: ids, jobs, entries, exported records and the names of the rules.

pub mod article;
pub mod entry;
pub mod fault;
pub mod genre;
pub mod identity;
pub mod ids;
pub mod job;
pub mod journal;
pub mod lister;
pub mod mode;
pub mod page;
pub mod records;
pub mod rule;
pub mod tombstone;
pub mod warning;
pub mod whereabouts;
