//! How a running host gives jobs to another actor: when the settings change, or its shard goes to another node.

use std::sync::Arc;

use actix::{AsyncContext, Context, Handler};
use kibar_core::model::job::{Job, Lane};
use kibar_core::politeness::host::message::HostMessage;

use super::HostActor;
use crate::crawl::messages::LetGo;
use crate::settings::Settings;

impl HostActor {
    pub(super) fn follow_settings(&mut self) {
        let settings = self.services.node.settings.get();
        if Arc::ptr_eq(&settings, &self.settings) {
            return;
        }
        self.settings = settings;
        self.apply_settings();
        let config = &self.settings.config;
        let foreign = self.machine.take_all(|job| config.owner_of(&job.hop.url) != self.name);
        self.pass_on_all(foreign);
        self.pending.extend(Lane::STORED.map(|lane| HostMessage::Queued(lane).into()));
    }

    pub(super) fn apply_settings(&mut self) {
        let Settings { config, former_owners, .. } = &*self.settings;
        former_owners.pass_on(config, &self.name, &mut self.machine.state);
        self.machine.rename_bot(&config.bot.name);
    }

    /// Gives up all its jobs, so that it is idle once its last request is stored.
    pub(super) fn let_go(&mut self, ctx: &mut Context<Self>) {
        if let Some(awaited_permit) = self.awaited_permit.take() {
            ctx.cancel_future(awaited_permit.future);
        }
        let jobs = self.machine.take_all(|_| true);
        self.pass_on_all(jobs);
    }

    /// The next owner finds the jobs of stored lanes on disk.
    fn pass_on_all(&mut self, jobs: Vec<Job>) {
        jobs.into_iter().filter(|job| !Lane::STORED.contains(&job.lane())).for_each(|job| self.pass_on(job));
    }

    pub(super) fn pass_on(&mut self, job: Job) {
        let owner = self.settings.config.owner_of(&job.hop.url);
        self.outbox.tell_other_host(owner, HostMessage::Job(Box::new(job)));
    }
}

impl Handler<LetGo> for HostActor {
    type Result = ();

    fn handle(&mut self, _: LetGo, ctx: &mut Context<Self>) {
        self.look_again(ctx);
    }
}
