//! What a result, a command or the passing of time does to the data.
//!
//! Each function here reads and changes a [`State`](crate::state::State), and is given all else that it depends on in
//! a [`Context`]. It may be run several times before it counts, so it has no effect outside the state.

mod briefs;
pub mod commands;
mod context;
mod corrections;
pub mod edit;
pub mod editor;
mod entries;
mod history;
pub mod hosts;
mod icons;
pub mod import;
pub mod input;
mod intake;
pub mod jobs;
pub mod lookup;
mod moves;
mod pages;
mod polls;
mod privacy;
pub mod publishers;
mod queue;
pub mod reading;
mod recognition;
mod removal;
pub mod request;
mod result;
pub mod routing;
pub mod run;
mod sitemaps;
pub mod slots;
mod sources;
pub mod stories;
mod subscriptions;
pub mod sweep;
pub mod takedowns;
#[cfg(test)]
mod tests;
pub mod timeline;
pub mod upgrade;
pub mod websub;

pub use briefs::Material;
pub use context::{Context, Rejection, Stop};
pub use pages::{store_article, take_page_again};
pub use polls::denial_of_sitemap;
pub use queue::reassign_queue;
pub use removal::remove_if_unwanted;
pub use result::{JobResult, Parsed};
