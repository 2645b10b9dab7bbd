//! The [`Engine`]: a node's life, and every command, grouped by what it is about.

mod assembly;
mod background;
mod callbacks;
mod concerns;
mod discovery;
mod entry_search;
mod exports;
mod health;
mod hosts;
mod inquiries;
mod lifecycle;
mod listings;
mod maintenance;
mod paging;
mod publishers;
mod records;
mod refresh;
mod reload;
mod requester;
mod source_viewer;
mod stored_text;
mod subscriptions;
mod takedowns;
pub mod views;
mod why;

pub use assembly::Engine;
#[cfg(test)]
pub(crate) use assembly::Environment;
pub use entry_search::{EntryFilter, EntryOrder};
pub use listings::{SourceFilter, StoryFilter, StoryOrder};
pub use maintenance::restore;
pub use refresh::RefreshOptions;
