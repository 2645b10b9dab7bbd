//! The HTTP API. Commands use the same operations, with a running node or without.

pub mod answers;
pub mod audit;
pub mod bodies;
mod icons;
pub mod import;
mod metrics;
mod openapi;
pub mod operation;
pub mod operations;
mod opml;
mod parameters;
pub mod problem;
pub mod routes;
pub mod streams;
pub mod tokens;
