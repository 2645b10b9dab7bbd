//! The two ends of a request: sending it, and taking in how it ended.

use actix::{AsyncContext, Context};
use kibar_core::model::job::{Job, Kind, Outcome, Task, Urgency};
use kibar_core::model::journal::Sent;
use kibar_core::model::rule::{Rule, Wait};
use kibar_core::outcome::JobResult;
use kibar_core::outcome::hosts::HostChange;
use kibar_core::outcome::request::Extras;
use kibar_core::politeness::headers::headers;
use kibar_core::politeness::host::backoff::{Pushback, Refusals, Trip};
use kibar_core::politeness::host::{Ended, Start};
use kibar_core::politeness::own_fault::NextStep;
use kibar_core::time::Time;

use super::{CONNECTED_TRACK, HostActor};
use crate::crawl::fetch::Exchange;
use crate::crawl::fetch_threads::StartFetch;
use crate::crawl::host::services::HostServices;
use crate::crawl::permits::Permit;
use crate::crawl::receive::BodyLimit;
use crate::net::{KeptConnection, Request};
use crate::node::Node;
use crate::observe::panics;
use crate::random::random_bytes;
use crate::settings::Settings;

pub struct InFlight {
    pub track: usize,
    job: Job,
    began: Time,
    timed_by: Rule,
}

impl HostActor {
    pub(super) fn send(&mut self, start: Start, extras: Extras, permit: Permit, ctx: &mut Context<Self>) {
        let HostServices { node, fetch_threads, admission, memory, .. } = &*self.services;
        let Node { clock, monitor, leases, .. } = &**node;
        let settings = &self.settings;
        let now = clock.now();
        let Start { track, timed_by: Wait { rule: timed_by, .. }, .. } = start;
        let Some(job) = self.machine.start(start, now) else { return };
        let job = &*self.working_on.insert(job);
        panics::trip("host", &job.hop.url);
        self.log.sending(job, timed_by, self.machine.queued(), now);
        let lag = now.since(job.due.until.max(clock.began()));
        if job.kind.is_source() && lag > settings.config.policy.interval.0 {
            self.log.lagging(lag, timed_by, self.machine.queued(), now);
        }
        if matches!(job.task, Task::Poll(_)) && job.hop.count == 0 {
            monitor.stats().count_lag(lag, now);
        }
        if let Some(platform) = &self.platform {
            platform.started(&self.name, now);
        }
        let kept = if track != CONNECTED_TRACK {
            None
        } else if self.machine.may_share_connection(job, now) {
            Some(self.connection.lend(ctx))
        } else {
            self.connection.close(ctx);
            None
        };
        let exchange = Exchange {
            track,
            request: request_for(job, extras, kept, settings, clock.wall()),
            body_limit: BodyLimit::of(job, &settings.config),
            timeout: settings.config.network.timeout,
            memory: memory.clone(),
            leases: leases.clone(),
        };
        fetch_threads.start_fetch(&self.name, StartFetch { exchange, permit, host: ctx.address().recipient() });
        admission.began();
        monitor.stats().in_flight += 1;
        self.busy_lanes.insert(job.lane());
        self.in_flight.reserve_exact(1);
        self.in_flight.extend(self.working_on.take().map(|job| InFlight { track, job, began: now, timed_by }));
    }

    pub(super) fn end_sent(
        &mut self,
        InFlight { track, job, began, timed_by }: InFlight,
        mut outcome: Outcome,
        permit: Permit,
    ) {
        let settings = self.settings.clone();
        let publishers = self.services.node.store.publishers();
        let context = self.context(&settings, &publishers);
        let now = context.now;
        let job = &*self.working_on.insert(job);
        if track == CONNECTED_TRACK {
            outcome = self.connection.examine(&job.hop.url, outcome);
        }
        let Node { clock, monitor, jitter, .. } = &*self.services.node;
        let excuse = self.services.admission.ended(&self.name, self.machine.state.contact, &outcome);
        let took = now.since(began);
        let policy = settings.config.policy_for(&job.hop.url);
        let sent = Sent::new(job, &outcome, timed_by, clock.wall() - took, took);
        monitor.stats().count_request(&sent, now);
        outcome.count_challenge_as_forbidden();
        let next_step = self.own_faults.next_step(job, &outcome, excuse, &policy, now);
        if let NextStep::PutOff(wait @ Wait { rule: Rule::Offline, .. }) = next_step {
            // While the node is offline, the host's backoff must not hear of the failure.
            outcome = Outcome::Postponed(wait);
        }
        let Pushback { is_refusal, retry_after } = Pushback::of(&outcome, job.kind, &policy, clock.wall());
        let before = self.machine.state.backoff.clone();
        let has_been_stored = self.machine.state.last_day.requests > 0;
        let troubled_until = self.machine.state.troubled_until();
        let probe =
            self.machine.finish(job, &outcome, Ended { track, took, retry_after, jitter: jitter.draw() }, &context);
        if let Some(source) = probe {
            self.outbox.report_with_next(HostChange::Probe(source, self.machine.state.backoff.pause().until));
        }
        if let Some(platform) = &self.platform
            && let Some(change) = platform.ended(&self.name, job, &outcome, retry_after, &policy)
        {
            self.outbox.report_with_next(change);
        }
        self.log.answered(&sent, &before, &self.machine.state.backoff, now);

        let state = &mut self.machine.state;
        let ended_day = state.last_day.count(&sent, is_refusal);
        let is_routine = has_been_stored && state.troubled_until() == troubled_until;
        let change = HostChange::Request { sent, state: state.clone(), is_refusal, is_routine, ended_day };
        panics::trip("host-answer", &job.hop.url);
        self.last_own_fault = outcome.failure().filter(|failure| failure.is_own()).cloned();
        let Some(job) = self.working_on.take() else { return };
        match next_step {
            NextStep::Conclude => {}
            NextStep::PutOff(wait) => outcome = Outcome::Postponed(wait),
            NextStep::Retry => {
                self.outbox.report(change, Some(permit));
                return self.machine.push(job);
            }
        }
        if let Task::Robots(url) = &job.task {
            self.outbox.report(change, Some(permit));
            // Reading the file may panic too.
            self.working_on = Some(job.clone());
            self.conclude_robots(url, &job, &outcome, retry_after);
            self.working_on = None;
            return;
        }
        self.outbox.report_with_next(change);
        let trip = Trip { ended: now, retry_after, refusals: self.refusals_that_slow_most(now), is_refusal };
        let result = JobResult { trip: Some(trip), ..JobResult::new(Some(self.name.clone()), job, outcome) };
        self.outbox.send_result(result, Some(permit));
    }

    fn refusals_that_slow_most(&self, now: Time) -> Refusals {
        let own = &self.machine.state.backoff.host;
        match &self.platform {
            Some(platform) => platform.state().refusals_that_slow_most(own, now).clone(),
            None => own.clone(),
        }
    }
}

/// Signing is done now, for each hop anew.
fn request_for(job: &Job, extras: Extras, kept: Option<KeptConnection>, settings: &Settings, wall: Time) -> Request {
    // The extras may be those of a job whose robots.txt is being fetched first.
    let extras = if job.kind == Kind::Robots { Extras::default() } else { extras };
    let signed = settings.signer.iter().flat_map(|signer| signer.request(&job.hop.url, wall, &random_bytes::<64>()));
    Request {
        url: job.hop.url.clone(),
        headers: headers(job, &settings.config, signed, extras.headers),
        body: extras.form,
        is_interactive: job.urgency == Urgency::FirstAdd,
        is_ipv4_only: settings.config.policy.ipv4_only,
        kept,
    }
}
