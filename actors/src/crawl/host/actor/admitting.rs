//! What a job needs once its own host lets it go: its platform's turn, a permit, and a last look at its rows.

use actix::{ActorFutureExt, AsyncContext, Context, WrapFuture};
use kibar_core::model::job::{Job, Lane, Line, Outcome};
use kibar_core::model::rule::Wait;
use kibar_core::outcome::request::{prepare, prepare_poll};
use kibar_core::politeness::host::{HostContext, HostState, Start};
use kibar_core::state::Tables;
use kibar_core::text::digest;

use std::ops::ControlFlow;

use super::{AwaitedPermit, Haste, HostActor, Ready};
use crate::crawl::admission::PermitRequest;

impl HostActor {
    /// Sends a lane's first job, or ends it if it is no longer wanted. Breaks off if it has to wait for something.
    pub(super) fn try_to_send(
        &mut self,
        start: Start,
        context: &HostContext,
        ready: &mut Ready,
        ctx: &mut Context<Self>,
    ) -> ControlFlow<()> {
        let job = self.machine.first(start.lane).expect("a lane that was chosen has a job");
        let gap = || context.config.policy_for(&job.hop.url).platform_gap.0;
        let has_turn = ready.platform_turn.is_some();
        if self.platform.as_ref().is_some_and(|platform| !platform.lets_start(&self.name, gap(), has_turn)) {
            ready.permit = None;
        } else if ready.permit.is_none() {
            ready.permit = self.services.admission.try_admit(self.machine.state.is_slow);
        }
        let Some(permit) = ready.permit.take() else {
            self.queue_for_permit(start.lane, context, ctx);
            return ControlFlow::Break(());
        };
        let prepared = if let Some(source) = self.services.node.copies.of_poll(job) {
            prepare_poll(&source, context.publishers, job, context.now)
        } else if let Some((_, prepared)) = ready.prepared.take_if(|(prepared_for, _)| prepared_for == job) {
            prepared
        } else {
            self.prepare_from_store(job.clone(), Ready { permit: Some(permit), ..std::mem::take(ready) }, ctx);
            return ControlFlow::Break(());
        };
        match prepared {
            Ok(extras) => {
                self.send(start, extras, permit, ctx);
                ready.platform_turn = None;
            }
            Err(outcome) => {
                ready.permit = Some(permit);
                self.end_first(start.lane, outcome);
            }
        }
        ControlFlow::Continue(())
    }

    /// The permit is taken first, so that no long wait comes between the answer and the request.
    fn prepare_from_store(&mut self, job: Job, so_far: Ready, ctx: &mut Context<Self>) {
        let config = self.settings.config.clone();
        let now = self.services.node.clock.now();
        let question =
            move |tables: &Tables| prepare(tables, &config, &job, now).map(|prepared| (job.clone(), prepared));
        self.load(ctx, question, |_, prepared, ready| *ready = Ready { prepared, ..so_far });
    }

    fn queue_for_permit(&mut self, lane: Lane, context: &HostContext, ctx: &mut Context<Self>) {
        let Some(job) = self.machine.first(lane) else { return };
        let is_for_person = job.has_person_waiting();
        let haste = match lane {
            _ if is_for_person => Haste::PersonWaits,
            Lane::Refreshes => Haste::Refresh,
            _ => Haste::Scheduled,
        };
        if let Some(earlier) = &self.awaited_permit {
            // A person does not queue behind this host's own wait for a probe, for its platform or for a slow host's permit.
            if haste <= earlier.haste {
                return;
            }
            ctx.cancel_future(earlier.future);
        }
        let HostState { is_slow, contact, .. } = self.machine.state;
        self.log.waiting_for_permit(is_slow);
        let request = PermitRequest { host: self.name.clone(), contact, is_slow, person_waits: is_for_person };
        let gap = context.config.policy_for(&job.hop.url).platform_gap.0;

        let (line, place) = match job.place() {
            Some(place) if lane == Lane::Refreshes => (Line::Refresh, place),
            Some(place) => (job.line, place),
            None => (Line::NoPoll, (context.now, digest(&self.name))),
        };
        let services = self.services.clone();
        let platform = self.platform.clone();
        let admission = async move {
            let _among_slow_hosts = match &platform {
                Some(platform) if is_slow && !is_for_person => platform.slow_hosts.acquire().await.ok(),
                _ => None,
            };
            // The share comes first, so that a platform never waits for one slow host.
            let share = services.admission.share_if_slow(&request).await;
            let platform_turn = match platform.clone() {
                Some(platform) if is_for_person => Some(platform.await_turn_of_person(&request.host, gap).await?),
                Some(platform) => platform.await_turn(&request.host, gap, line, place).await,
                None => None,
            };
            Ok(Ready { permit: Some(services.admission.admit(&request, share).await?), platform_turn, prepared: None })
        };
        let future = ctx.spawn(admission.into_actor(self).map(|admitted, this, ctx| {
            this.awaited_permit = None;
            this.step(ctx, |this, ready| match admitted {
                Ok(admitted) => *ready = admitted,
                Err(wait) => this.postpone_impatient_jobs(wait),
            });
        }));
        self.awaited_permit = Some(AwaitedPermit { haste, future });
    }

    /// Only the jobs of a node that keeps running wait for the disk or the network to come back.
    fn postpone_impatient_jobs(&mut self, wait: Wait) {
        let is_serving = self.services.node.is_serving();
        for job in self.machine.take_all(|job| !is_serving || job.has_person_waiting()) {
            self.end_unsent(job, Outcome::Postponed(wait));
        }
    }
}
