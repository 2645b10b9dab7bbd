//! The **offline** rule: when every host seems to be down, the fault may be ours.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use crate::politeness::host::Contact;
use crate::time::Time;

const HOSTS_IN_A_ROW: usize = 50;
pub const PROBE_EVERY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Connectivity {
    /// How many hosts have gone silent since any host last answered.
    newly_silent: usize,
    /// The hosts that have failed since then, if they were answering until then or were tried as a probe.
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
    next_probe: Time,
}

/// A host's place among those that wait to probe. The untried go first, and of those the one that answered last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    last_tried: Time,
    last_answer: Reverse<Time>,
    number: u64,
    was_answering: bool,
}

impl Connectivity {
    pub fn is_offline(&self) -> bool {
        self.newly_silent >= HOSTS_IN_A_ROW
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
        self.failed.insert(host.to_owned(), Failed { at: now, was_answering });
        if !was_offline {
            self.newly_silent += 1;
            self.answering.next_probe = now + PROBE_EVERY;
            self.others.next_probe = now + PROBE_EVERY;
        }
    }

    fn was_answering(&self, host: &str, contact: Contact) -> bool {
        contact.has_answered_last_request || self.failed.get(host).is_some_and(|failed| failed.was_answering)
    }

    fn turns(&mut self, ticket: Ticket) -> &mut Turns {
        if ticket.was_answering { &mut self.answering } else { &mut self.others }
    }

    /// Puts a host that has work due in line. [`Self::leave`] must follow.
    pub fn queue(&mut self, host: &str, contact: Contact) -> Ticket {
        self.tickets += 1;
        let ticket = Ticket {
            last_tried: self.failed.get(host).map_or(Time::default(), |failed| failed.at),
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
        let is_first = self.is_first(ticket);
        let turns = self.turns(ticket);
        if turns.next_probe > now {
            return Err(turns.next_probe);
        }
        if !is_first {
            return Err(now + PROBE_EVERY);
        }
        turns.next_probe = now + PROBE_EVERY;
        Ok(())
    }
}
