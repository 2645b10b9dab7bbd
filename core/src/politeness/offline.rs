//! The **offline** rule: when every host seems to be down, the fault may be ours.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use super::platform::platform_of;
use crate::politeness::host::Contact;
use crate::time::Time;

const PLATFORMS_IN_A_ROW: usize = 50;
pub const PROBE_EVERY: Duration = Duration::from_secs(30);
/// After so many turns with one probe, each turn has twice as many as the last, up to a limit.
const TURNS_WITH_ONE_PROBE: u32 = 4;
const MOST_PROBES: usize = 64;
/// A single round does not wait for the network. It tries so many hosts at once, and then ends.
pub const PROBES_OF_A_ROUND: u8 = 2;

#[derive(Default)]
pub struct Connectivity {
    /// How many platforms have gone silent since any host last answered.
    newly_silent: usize,
    /// The platforms that have failed since then, if they were answering until then or were tried as a probe.
    failed: HashMap<String, Failed>,
    /// The hosts that were answering take turns, and so do the others. Neither kind can crowd the other out.
    answering: Turns,
    others: Turns,
    tickets: u64,
}

#[derive(Clone, Copy)]
struct Failed {
    at: Time,
    was_answering: bool,
}

#[derive(Default)]
struct Turns {
    waiting: BTreeSet<Ticket>,
    /// Those of them whose turn has come.
    chosen: Vec<Ticket>,
    next_probe: Time,
    /// How many turns this outage has had.
    count: u32,
}

/// A host's place among those that wait to probe. The untried go first, and of those the one that answered last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    last_tried: Time,
    last_answer: Reverse<Time>,
    number: u64,
    was_answering: bool,
}

/// The hosts of one platform go down together, so they count as one.
fn platform(host: &str) -> &str {
    platform_of(host).unwrap_or(host)
}

impl Connectivity {
    pub fn is_offline(&self) -> bool {
        self.newly_silent >= PLATFORMS_IN_A_ROW
    }

    pub fn reached(&mut self) {
        self.newly_silent = 0;
        self.failed.clear();
    }

    /// `contact` is as it was before this request.
    pub fn unreached(&mut self, host: &str, contact: Contact, now: Time) {
        let was_offline = self.is_offline();
        // A host that was dead before says nothing about our network.
        if !was_offline && !contact.has_answered_last_request {
            return;
        }
        let was_answering = self.was_answering(host, contact);
        let is_new = self.failed.insert(platform(host).to_owned(), Failed { at: now, was_answering }).is_none();
        if !was_offline && is_new {
            self.newly_silent += 1;
            for turns in [&mut self.answering, &mut self.others] {
                turns.next_probe = now + PROBE_EVERY;
                turns.count = 0;
            }
        }
    }

    fn was_answering(&self, host: &str, contact: Contact) -> bool {
        contact.has_answered_last_request || self.failed.get(platform(host)).is_some_and(|failed| failed.was_answering)
    }

    fn turns(&mut self, ticket: Ticket) -> &mut Turns {
        if ticket.was_answering { &mut self.answering } else { &mut self.others }
    }

    /// Puts a host that has work due in line. [`Self::leave`] must follow.
    pub fn queue(&mut self, host: &str, contact: Contact) -> Ticket {
        self.tickets += 1;
        let ticket = Ticket {
            last_tried: self.failed.get(platform(host)).map_or(Time::default(), |failed| failed.at),
            last_answer: Reverse(contact.last_answer),
            number: self.tickets,
            was_answering: self.was_answering(host, contact),
        };
        self.turns(ticket).waiting.insert(ticket);
        ticket
    }

    pub fn leave(&mut self, ticket: Ticket) {
        self.turns(ticket).waiting.remove(&ticket);
    }

    pub fn is_first(&mut self, ticket: Ticket) -> bool {
        self.turns(ticket).waiting.first() == Some(&ticket)
    }

    /// Lets the host probe now, or says when to ask again.
    pub fn take_turn(&mut self, ticket: Ticket, now: Time) -> Result<(), Time> {
        let turns = self.turns(ticket);
        if turns.next_probe <= now {
            turns.choose(now);
        }
        if turns.chosen.contains(&ticket) { Ok(()) } else { Err(turns.next_probe) }
    }
}

impl Turns {
    /// Hosts that go down together are often due together, so every second turn is for the latest to become due.
    fn choose(&mut self, now: Time) {
        self.count += 1;
        self.next_probe = now + PROBE_EVERY;
        self.chosen = self.waiting.iter().copied().collect();
        if self.count.is_multiple_of(2) {
            self.chosen.sort_by_key(|ticket| (ticket.last_tried, Reverse(ticket.number)));
        }
        let doublings = self.count.saturating_sub(TURNS_WITH_ONE_PROBE).min(MOST_PROBES.ilog2());
        self.chosen.truncate(1 << doublings);
    }
}
