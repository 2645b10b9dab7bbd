//! A node's part in a cluster. Two threads keep its [`Share`](crate::share::Share) up to date, and the actors look at that.

pub mod coordinator;
pub mod renewal;
