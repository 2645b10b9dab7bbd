//! Taking in messages in their order, each once the stored rows that it needs are loaded.

use std::ops::ControlFlow;

use actix::Context;
use kibar_core::model::job::{Job, Lane, Outcome, Task};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::outcome::hosts::{self, HostChange};
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::state::{Tables, all};
use kibar_core::urls;
use url::Url;

use super::HostActor;
use crate::crawl::host::robots;
use crate::crawl::messages::ToHost;
use crate::observe::panics;

impl HostActor {
    /// Breaks off if it has to wait for the loader.
    pub(super) fn take_in_pending(&mut self, ctx: &mut Context<Self>) -> ControlFlow<()> {
        while let Some(ToHost { message, handled }) = self.pending.pop_front() {
            if !self.has_rows_for(&message) {
                self.recall(ToHost { message, handled }, ctx);
                return ControlFlow::Break(());
            }
            if let Some(lane) = self.lane_to_read(&message) {
                self.read_lane(lane, ctx);
                return ControlFlow::Break(());
            }
            self.receive(message);
            if let Some(handled) = handled {
                let _ = handled.send(());
            }
        }
        ControlFlow::Continue(())
    }

    /// The URLs whose robots.txt copies a message may read or change.
    fn robots_wanted_by<'a>(&self, message: &'a HostMessage) -> Vec<&'a Url> {
        match message {
            HostMessage::Job(job) if !self.owns(&job.hop.url) => Vec::new(),
            HostMessage::Job(job)
                if let Task::Robots(url) = &job.task
                    && self.owns(url) =>
            {
                vec![url, &job.hop.url]
            }
            HostMessage::Job(job) => vec![&job.hop.url],
            HostMessage::Robots(url, _) | HostMessage::ExpireRobots(url) => vec![url],
            _ => Vec::new(),
        }
    }

    pub(super) fn has_rows_for(&self, message: &HostMessage) -> bool {
        let Some(origins) = &self.recalled_origins else { return false };
        self.robots_wanted_by(message).into_iter().all(|url| origins.contains(&urls::origin(url)))
    }

    /// Loads the robots.txt copies that a message needs, and with the first message the host's own state.
    fn recall(&mut self, waiting: ToHost, ctx: &mut Context<Self>) {
        let is_first = self.recalled_origins.is_none();
        let wanted = Vec::from_iter(self.robots_wanted_by(&waiting.message).into_iter().cloned());
        self.recalled_origins.get_or_insert_default().extend(wanted.iter().map(urls::origin));
        self.pending.push_front(waiting);

        let name = self.name.clone();
        let settings = self.settings.clone();
        let question = move |tables: &Tables| {
            let copies = all(wanted.iter().map(|url| hosts::robots_for(tables, &settings.config, url)));
            if !is_first {
                return Ok((None, copies?));
            }
            let platform = hosts::recall_platform(tables, &name);
            Ok((Some((hosts::recall(tables, &settings.config, &settings.former_owners, &name)?, platform?)), copies?))
        };
        self.load(ctx, question, |this, answer, _| {
            let (host, copies) = answer.unwrap_or_default();
            let is_first = host.is_some();
            if let Some((host, platform)) = host {
                this.machine = host;
                if let Some(shared) = &this.platform {
                    shared.recall(platform);
                }
            }
            copies.into_iter().for_each(|copies| this.machine.recall_all_robots(copies));
            // The settings may have changed while the rows were loaded.
            this.apply_settings();
            if is_first {
                this.log.state(&this.machine, this.services.node.clock.now());
            }
        });
    }

    fn lane_to_read(&mut self, message: &HostMessage) -> Option<Lane> {
        let (HostMessage::Queued(lane) | HostMessage::LaneAdvanced(lane)) = *message else { return None };
        if matches!(message, HostMessage::LaneAdvanced(_)) {
            self.busy_lanes.remove(&lane);
        }
        if self.guard.is_leaving() || self.busy_lanes.contains(&lane) || !Lane::STORED.contains(&lane) {
            return None;
        }
        Some(lane)
    }

    /// Holds the job that is now first in a stored lane.
    fn read_lane(&mut self, lane: Lane, ctx: &mut Context<Self>) {
        self.machine.take(lane);
        let name = self.name.clone();
        let question = move |tables: &Tables| Ok(tables.first_queued(&name, lane)?.cloned());
        self.load(ctx, question, |this, first, _| {
            if let Some(job) = first.flatten()
                && this.owns(&job.hop.url)
            {
                this.pending.push_front(HostMessage::Job(Box::new(job)).into());
            }
        });
    }

    pub(super) fn receive(&mut self, message: HostMessage) {
        let now = self.services.node.clock.now();
        match message {
            HostMessage::Job(job) if self.owns(&job.hop.url) => self.accept(*job),
            HostMessage::Job(job) => self.pass_on(*job),
            HostMessage::Queued(_) | HostMessage::LaneAdvanced(_) => {}
            HostMessage::Robots(url, Ok(answer)) => {
                self.outbox
                    .report(robots::learn(&mut self.machine, &url, answer, &self.services.node, &self.log), None);
            }
            HostMessage::Robots(url, Err(wait)) => self.postpone_jobs_without_robots(&url, wait),
            HostMessage::ExpireRobots(url) => {
                if let Some(change) = robots::expire(&mut self.machine, &url, now) {
                    self.outbox.report(change, None);
                }
            }
            HostMessage::Reset => {
                self.machine.state.reset(now);
                self.log.reset();
                if let Some(platform) = &self.platform
                    && platform.name == urls::without_wildcard(&self.name)
                {
                    self.outbox.report_with_next(platform.reset());
                }
                self.outbox.report(HostChange::Reset(self.machine.state.clone()), None);
            }
            HostMessage::Hurry(source) => self.machine.hurry(source),
            HostMessage::NodeLost => self.machine.forget_awaited_robots(),
            HostMessage::Reconsider => self.log.state(&self.machine, now),
        }
    }

    fn accept(&mut self, job: Job) {
        if job.has_person_waiting() {
            let publishers = self.services.node.store.publishers();
            if let Some(wait) = self.machine.wait_behind_people(&job, &self.context(&self.settings, &publishers)) {
                return self.end_unsent(job, Outcome::Postponed(wait));
            }
        }
        panics::trip("host-queue", &self.working_on.insert(job).hop.url);
        if let Some(job) = self.working_on.take() {
            self.machine.push(job);
        }
    }

    fn postpone_jobs_without_robots(&mut self, url: &Url, wait: Wait) {
        for job in self.machine.abandon_robots(&urls::origin(url)) {
            let outcome = match &self.last_own_fault {
                // A person is told what the fault is.
                Some(fault) if wait.rule == Rule::OwnFault && job.has_person_waiting() => {
                    Outcome::Failed(fault.clone())
                }
                _ => Outcome::Postponed(wait),
            };
            self.end_unsent(job, outcome);
        }
    }
}
