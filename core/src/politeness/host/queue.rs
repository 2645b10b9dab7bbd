//! The jobs that wait at a host, by lane.

use std::collections::BTreeMap;

use crate::model::job::{Job, Lane};
use crate::politeness::turns::{Pick, Turns};
use crate::time::Time;

#[derive(Default)]
pub struct Queue {
    pub polls: Turns<Job>,
    /// The poll that counts as the first of its lane.
    pub first_poll: Pick,
    /// By lane, then longest overdue first, then in order of arrival.
    others: BTreeMap<(Lane, Time, u64), Job>,
    arrivals: u64,
}

impl Queue {
    pub fn push(&mut self, job: Job) {
        if job.lane() == Lane::Polls
            && let Some(place) = job.place()
        {
            return self.polls.push(job.line, place, job);
        }
        self.arrivals += 1;
        self.others.insert((job.lane(), job.due.until, self.arrivals), job);
    }

    fn lane(&self, lane: Lane, due_by: Time) -> impl Iterator<Item = (&(Lane, Time, u64), &Job)> {
        self.others.range((lane, Time::from_micros(i64::MIN), 0)..=(lane, due_by, u64::MAX))
    }

    pub fn first(&self, lane: Lane) -> Option<&Job> {
        if lane == Lane::Polls {
            return self.polls.peek(self.first_poll);
        }
        self.lane(lane, Time::from_micros(i64::MAX)).next().map(|(_, job)| job)
    }

    pub fn take(&mut self, lane: Lane) -> Option<Job> {
        if lane == Lane::Polls {
            return self.polls.take(self.first_poll);
        }
        let key = *self.lane(lane, Time::from_micros(i64::MAX)).next()?.0;
        self.others.remove(&key)
    }

    /// Takes out every job that `leaves`.
    pub fn take_all(&mut self, leaves: impl Fn(&Job) -> bool) -> Vec<Job> {
        let mut taken = self.polls.take_all(&leaves);
        taken.extend(self.others.extract_if(.., |_, job| leaves(job)).map(|(_, job)| job));
        taken
    }

    /// How many jobs of its lane would go before one that is no poll.
    pub fn ahead_of(&self, job: &Job) -> usize {
        self.lane(job.lane(), job.due.until).count()
    }

    pub fn count(&self) -> usize {
        self.polls.len() + self.others.len()
    }
}
