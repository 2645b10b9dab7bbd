//! What a running host does when the settings change.

use std::sync::Arc;

use kibar_core::model::job::{Job, Lane};
use kibar_core::politeness::host::message::HostMessage;

use super::HostActor;
use crate::error::Result;

impl HostActor {
    pub(super) fn follow_settings(&mut self) -> Result<()> {
        let settings = self.services.settings.get();
        if Arc::ptr_eq(&settings, &self.settings) {
            return Ok(());
        }
        self.settings = settings.clone();
        let config = &settings.config;
        settings.former_owners.pass_on(config, &self.name, &mut self.machine.state);
        self.machine.rename_bot(&config.bot.name);
        let foreign = self.machine.take_all(|job| config.owner_of(&job.hop.url) != self.name);
        // The reload itself moves what waits on disk.
        foreign.into_iter().filter(|job| !Lane::STORED.contains(&job.lane())).for_each(|job| self.pass_on(job));
        Lane::STORED.into_iter().try_for_each(|lane| self.read_lane(lane))
    }

    /// A job may have been addressed before a change of `shared`.
    pub(super) fn owns(&self, job: &Job) -> bool {
        self.settings.config.owner_of(&job.hop.url) == self.name
    }

    pub(super) fn pass_on(&mut self, job: Job) {
        let owner = self.settings.config.owner_of(&job.hop.url);
        self.outbox.tell_other_host(owner, HostMessage::Job(Box::new(job)));
    }
}
