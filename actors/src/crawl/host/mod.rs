//! The host actor: a thin shell that carries out what [`kibar_core::politeness::host::Host`] decides.
//!
//! It is the only owner of its host's clock, backoff and robots.txt copies. It has them loaded when it starts,
//! reports each change to storage, and retires only when all its reports are committed.

mod actor;
mod connection;
mod outbox;
mod platform;
mod robots;
mod services;

pub use actor::HostActor;
pub use outbox::Workload;
pub use services::HostServices;
