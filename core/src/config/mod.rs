//! The settings of a node. `config.toml` explains each one.

mod database_url;
mod load;
mod policy;
mod reload;
mod sections;
mod values;

pub use database_url::DatabaseUrl;
pub use policy::{Pages, Policy, RobotsForFeeds, RobotsUnreachable};
pub use sections::{Config, Network, Role, SignatureAgent};
pub use values::{Charset, Period, Size, Span, Zone};
