//! The HTTP API. Commands use the same operations, with a running node or without.

mod bodies;
mod metrics;
mod openapi;
pub mod operations;
pub mod problem;
pub mod server;
mod streams;
