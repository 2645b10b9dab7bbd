//! The [`Engine`]: a node's life, and every command, grouped by what it is about.

mod assembly;
mod background;
mod callbacks;
mod concerns;
mod discovery;
mod entry_search;
mod environment;
mod exports;
mod handle;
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

pub use entry_search::{EntryFilter, EntryOrder};
#[cfg(test)]
pub(crate) use environment::Environment;
pub use handle::Engine;
pub use listings::{SourceFilter, StoryFilter, StoryOrder};
pub use maintenance::{has_store, restore};
pub use refresh::RefreshOptions;
pub use subscriptions::ImportOptions;
