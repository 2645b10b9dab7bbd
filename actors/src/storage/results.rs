//! Settling a job that has ended: its host's state, its redirect, and the task that it was for.

use kibar_core::http::Failure;
use kibar_core::model::job::{Job, Lane, Outcome, Task};
use kibar_core::model::rule::{Rule, Wait};

use super::txn::Txn;
use crate::error::Result;
use crate::messages::{Fetched, Followup, ToHost};
use crate::node::Mode;
use crate::store::{Read, keys};

impl Txn<'_> {
    pub(super) fn settle(&mut self, fetched: &mut Fetched) -> Result<()> {
        let (host, lane) = (fetched.host.clone(), fetched.job.lane());
        let is_postponed = matches!(fetched.outcome, Outcome::Postponed(_));
        if let (Some(host), Some(trip)) = (&host, &fetched.trip) {
            self.record_trip(host, trip)?;
        }
        let is_stored = Lane::STORED.contains(&lane);
        if let Some(host) = host.as_ref().filter(|_| is_stored && !is_postponed) {
            self.dequeue(host, &fetched.job)?;
        }
        match self.next_hop(fetched) {
            Some(hop) if is_stored => self.enqueue(&hop)?,
            Some(hop) => self.follow(hop)?,
            None if is_stored && is_postponed => {}
            None => self.conclude(fetched)?,
        }
        // A round that has put off a lane's first job leaves the whole lane to the next run.
        let lane = Some(lane).filter(|_| !is_postponed || self.node.mode == Mode::Serve);
        self.followups.extend(host.map(|host| Followup::Tell(host, ToHost::Settled(lane))));
        Ok(())
    }

    fn next_hop(&self, fetched: &Fetched) -> Option<Job> {
        let Outcome::Answered(response) = &fetched.outcome else { return None };
        let hop = fetched.job.hop.follow(&response.head).ok().filter(|_| response.head.is_redirect())?;
        // It keeps its place in line, so that a poll that has begun is not overtaken by all that are due.
        Some(Job { hop, due: Wait::new(fetched.job.due.until, Rule::Redirect), ..fetched.job.clone() })
    }

    fn follow(&mut self, job: Job) -> Result<()> {
        if let Task::Poll(id) = job.task
            && let Some(before) = self.get(&keys::source(id))?
        {
            let mut source = before.clone();
            source.redirected(job.hop.clone(), self.now);
            self.save_source(Some(&before), &mut source)?;
        }
        self.followups.push(Followup::Tell(self.node.config.owner_of(&job.hop.url), ToHost::Job(Box::new(job))));
        Ok(())
    }

    fn conclude(&mut self, fetched: &mut Fetched) -> Result<()> {
        match fetched.job.task.clone() {
            Task::Robots(url) => self.conclude_robots(url, fetched),
            Task::Poll(id) => {
                let next = self.conclude_poll(id, fetched)?;
                self.followups.push(Followup::PollEnded(id, next));
                Ok(())
            }
            Task::Delivery(id) => self.conclude_delivery(id, fetched),
            Task::Child(id, child) => self.conclude_child(id, child, fetched),
            Task::Page(key) => self.conclude_page(key, fetched),
            Task::Icon(site) => self.conclude_icon(&site, fetched),
            Task::Hub(_) => {
                self.conclude_hub(fetched);
                Ok(())
            }
            Task::Inquiry(number) | Task::Verdict(number) => {
                let emptied = Fetched::new(None, fetched.job.clone(), Outcome::Failed(Failure::Panic));
                let answer = Fetched { _permit: None, ..std::mem::replace(fetched, emptied) };
                self.followups.push(Followup::Answer(number, Box::new(answer)));
                Ok(())
            }
        }
    }
}
