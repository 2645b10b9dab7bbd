//! The [`Engine`]: every command, as a method over the actors.

mod handle;
mod inquiries;
mod looks;
mod operations;
mod subscriptions;
pub mod views;
mod why;

pub use handle::Engine;
#[cfg(test)]
pub(crate) use handle::Parts;
pub use looks::SourceFilter;
