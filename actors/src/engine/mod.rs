//! The [`Engine`]: every command, as a method over the actors.

mod callbacks;
mod handle;
mod inquiries;
mod looks;
mod lookup;
mod publishers;
mod subscriptions;
mod upkeep;
pub mod views;
mod why;

pub use handle::Engine;
#[cfg(test)]
pub(crate) use handle::Parts;
pub use looks::SourceFilter;
