//! The back end that several nodes can share: the same map of bytes as in sled, kept in a PostgreSQL table.
//!
//! Beside that map are the leases, the messages between nodes, and a copy of the records as tables for plain SQL.

mod attempt;
mod certificates;
mod connection;
mod failover;
mod fence;
mod membership;
mod messages;
mod pairs;
mod parameters;
mod prefetch;
mod query;
mod read_set;
mod schema;
mod server;
mod session;
mod store;
mod tables;
#[cfg(test)]
mod tests;
mod tls;
mod tree;

pub use membership::Membership;
pub use store::PostgresStore;
