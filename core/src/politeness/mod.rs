//! What we owe to sites: whether a request may be sent, when, and how it names us.

pub mod address;
pub mod advice;
pub mod cadence;
pub mod headers;
pub mod host;
pub mod offline;
pub mod own_fault;
pub mod platform;
pub mod publisher;
pub mod robots;
pub mod signing;
pub mod source_backoff;
pub mod turns;
pub mod withdrawal;
