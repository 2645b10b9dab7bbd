//! The two ends of a request: sending it, and taking in how it ended.

use actix::{AsyncContext, Context};
use kibar_core::http::Failure;
use kibar_core::model::job::{Job, Outcome, Sent, Task};
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::outcome::JobResult;
use kibar_core::outcome::hosts::HostChange;
use kibar_core::outcome::request::Extras;
use kibar_core::politeness::host::backoff::{Pushback, Trip};
use kibar_core::politeness::host::{Ended, Start};
use kibar_core::politeness::own_fault::NextStep;
use kibar_core::time::Time;

use super::HostActor;
use crate::crawl::fetch::Exchange;
use crate::crawl::fetch_threads::StartFetch;
use crate::crawl::host::request;
use crate::crawl::host::services::HostServices;
use crate::crawl::permits::Permit;
use crate::crawl::receive::BodyLimit;
use crate::error::Result;
use crate::observe::panics;

pub struct InFlight {
    pub job: Job,
    began: Time,
    timed_by: Rule,
}

impl HostActor {
    pub(super) fn send(&mut self, start: Start, extras: Extras, permit: Permit, ctx: &mut Context<Self>) {
        let HostServices { clock, monitor, fetch_threads, gate, memory, share, .. } = &*self.services;
        let settings = &self.settings;
        let now = clock.now();
        let timed_by = start.timed_by.rule;
        let Some(job) = self.machine.start(start, now) else { return };
        self.log.sending(&job, timed_by, self.machine.queued(), now);
        let lag = now.since(job.due.until.max(clock.began()));
        if job.kind.is_source() && lag > settings.config.policy.interval.0 {
            self.log.lagging(lag, timed_by, self.machine.queued(), now);
        }
        if matches!(job.task, Task::Poll(_)) && job.hop.count == 0 {
            monitor.stats().count_lag(lag, now);
        }
        let kept = if self.machine.may_share_connection(&job, now) {
            Some(self.connection.lend(ctx))
        } else {
            self.connection.close(ctx);
            None
        };
        let exchange = Exchange {
            request: request::build(&job, extras, kept, settings, clock.wall()),
            body_limit: BodyLimit::of(&job, &settings.config),
            timeout: settings.config.network.timeout,
            memory: memory.clone(),
            share: share.clone(),
        };
        fetch_threads.start_fetch(&self.name, StartFetch { exchange, permit, host: ctx.address().recipient() });
        gate.began();
        monitor.stats().in_flight += 1;
        self.busy_lanes.insert(job.lane());
        self.in_flight = Some(Box::new(InFlight { job, began: now, timed_by }));
    }

    pub(super) fn end_sent(
        &mut self,
        InFlight { job, began, timed_by }: InFlight,
        outcome: Outcome,
        permit: Permit,
    ) -> Result<()> {
        let mut outcome = self.connection.examine(&job.hop.url, outcome);
        let HostServices { clock, monitor, gate, jitter, .. } = &*self.services;
        let settings = &self.settings;
        // A person who waits is told of our own faults at once. The failure of a kept connection is no fault.
        let may_be_retried = !job.has_person_waiting() || outcome.failure().is_some_and(Failure::is_of_kept_connection);
        let excused_by = gate.ended(&self.name, self.machine.state.contact, &outcome).filter(|_| may_be_retried);
        let now = clock.now();
        let took = now.since(began);
        let policy = settings.config.policy_for(&job.hop.url);
        let sent = Sent::new(&job, &outcome, timed_by, clock.wall() - took, took);
        monitor.stats().count_request(&sent, now);
        let next_step = self.own_faults.next_step(excused_by, &policy, now);
        if let NextStep::PutOff(wait @ Wait { rule: Rule::Offline, .. }) = next_step {
            // While the node is offline, the host's backoff must not hear of the failure.
            outcome = Outcome::Postponed(wait);
        }
        let Pushback { is_refusal, retry_after } = Pushback::of(&outcome, job.kind, &policy, clock.wall());
        let before = self.machine.state.backoff.clone();
        let ended =
            Ended { at: now, took, timeout: settings.config.network.timeout.0, retry_after, jitter: jitter.draw() };
        self.machine.finish(&job, &outcome, ended, &policy);
        self.log.answered(&sent, &before, &self.machine.state.backoff, now);

        let change = HostChange::Request { sent, state: self.machine.state.clone(), is_refusal };
        panics::trip("host-answer", &job.hop.url);
        self.last_own_fault = outcome.failure().filter(|failure| failure.is_own()).cloned();
        match next_step {
            NextStep::Conclude => {}
            NextStep::PutOff(wait) => outcome = Outcome::Postponed(wait),
            NextStep::Retry => {
                self.outbox.report(change, Some(permit));
                self.machine.push(job);
                return Ok(());
            }
        }
        if let Task::Robots(url) = &job.task {
            self.outbox.report(change, Some(permit));
            return self.conclude_robots(url, &job, &outcome, retry_after);
        }
        self.outbox.report_before_result(change);
        let trip = Trip { ended: now, retry_after, refusals: self.machine.state.backoff.host.clone(), is_refusal };
        let result = JobResult { trip: Some(trip), ..JobResult::new(Some(self.name.clone()), job, outcome) };
        self.outbox.send_result(result, Some(permit));
        Ok(())
    }
}
