//! What the rest of the program holds of a node.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kibar_core::config::Config;
use kibar_core::politeness::signing::Signer;

use super::callbacks::Callbacks;
use super::exports::Exports;
use super::health::Health;
use super::hosts::Hosts;
use super::inquiries::Inquiries;
use super::lifecycle::Lifecycle;
use super::listings::Listings;
use super::maintenance::Maintenance;
use super::publishers::Publishers;
use super::records::Records;
use super::refresh::Refresher;
use super::reload::Reloader;
use super::stored_text::StoredText;
use super::subscriptions::Subscriptions;
use super::takedowns::Takedowns;
use super::why::Explainer;
use crate::settings::LiveSettings;

/// The handle on a node's actors. Any thread may hold a clone.
#[derive(Clone)]
pub struct Engine {
    pub lifecycle: Lifecycle,
    pub subscriptions: Subscriptions,
    pub refresher: Refresher,
    pub inquiries: Inquiries,
    pub records: Records,
    pub listings: Listings,
    pub hosts: Hosts,
    pub explainer: Explainer,
    pub publishers: Publishers,
    pub takedowns: Takedowns,
    pub reloader: Reloader,
    pub stored_text: StoredText,
    pub exports: Exports,
    pub callbacks: Callbacks,
    pub maintenance: Maintenance,
    pub health: Health,
    pub(super) settings: LiveSettings,
    pub(super) data_folder: PathBuf,
}

impl Engine {
    /// The settings that are in force.
    pub fn config(&self) -> Arc<Config> {
        self.settings.config()
    }

    pub fn signer(&self) -> Option<Arc<Signer>> {
        self.settings.get().signer.clone()
    }

    pub fn data_folder(&self) -> &Path {
        &self.data_folder
    }
}
