//! How a running host gives jobs to another actor: when the settings change, or its shard goes to another node.

use std::sync::Arc;

use actix::{AsyncContext, Context, Handler};
use kibar_core::model::job::{Job, Lane};
use kibar_core::politeness::host::message::HostMessage;

use super::HostActor;
use crate::crawl::messages::LetGo;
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
        self.pass_on_all(foreign);
        Lane::STORED.into_iter().try_for_each(|lane| self.read_lane(lane))
    }

    /// Gives up all its jobs, so that it is idle once its last request is stored.
    pub(super) fn let_go(&mut self, ctx: &mut Context<Self>) {
        if let Some(at_gate) = self.at_gate.take() {
            ctx.cancel_future(at_gate.future);
        }
        let jobs = self.machine.take_all(|_| true);
        self.pass_on_all(jobs);
    }

    /// The next owner finds the jobs of stored lanes on disk.
    fn pass_on_all(&mut self, jobs: Vec<Job>) {
        jobs.into_iter().filter(|job| !Lane::STORED.contains(&job.lane())).for_each(|job| self.pass_on(job));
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

impl Handler<LetGo> for HostActor {
    type Result = ();

    fn handle(&mut self, _: LetGo, ctx: &mut Context<Self>) {
        self.step(ctx, |_| Ok(None));
    }
}
