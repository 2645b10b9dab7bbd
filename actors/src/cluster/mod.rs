//! A node's part in a cluster. Two threads keep its [`Leases`](crate::leases::Leases) up to date, and the actors look at that.

pub mod coordinator;
pub mod renewal;
