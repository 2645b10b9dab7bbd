//! A source and what belongs to it: its entries' fingerprints and pages, its icon, its sitemaps and its hub.

pub mod address;
pub mod articles;
pub mod discovery;
pub mod edit;
pub mod fingerprint;
pub mod icon;
pub mod new_address;
pub mod page;
pub mod sitemap;
pub mod source;
pub mod subscribers;
pub mod warnings;
pub mod websub;
