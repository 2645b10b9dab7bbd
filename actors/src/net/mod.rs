//! How a request reaches a site.

mod adapter;
mod client;
mod connection;
mod dial;
mod faults;
mod kept;
mod proxy;
mod resolve;
mod tls;
mod transport;

pub use client::Network;
pub use kept::KeptConnection;
pub use transport::{Body, Request, Transport};
