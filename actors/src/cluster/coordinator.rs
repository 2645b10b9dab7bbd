//! The thread that takes and hands back leases, brings in the news from other nodes, and joins anew after an outage.

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use actix::{Addr, Recipient};
use kibar_core::cluster::lease::{Lease, SILENT_AFTER};
use kibar_core::cluster::message::NodeMessage;
use kibar_core::cluster::roster::{Member, Plan, Role, Roster};
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::politeness::publisher::Publishers;

use super::renewal::Renewal;
use crate::crawl::scheduler::{Order, Scheduler};
use crate::crawl::storage::Write;
use crate::error::Result;
use crate::leases::{Cluster, HeldLease};
use crate::node::Node;
use crate::settings::read_former_owners;

const LOOK_EVERY: Duration = Duration::from_millis(100);

pub struct Coordinator {
    pub renewal: Renewal,
    pub node: Arc<Node>,
    pub scheduler: Addr<Scheduler>,
    pub storage: Recipient<Write>,
}

/// What the coordinator has acted on.
struct Seen {
    publishers: Arc<Publishers>,
    roster: Arc<Roster>,
    role: Role,
    has_told_of_wait: bool,
}

impl Coordinator {
    pub fn start(self) {
        let mut seen = Seen {
            publishers: self.node.store.publishers(),
            roster: Arc::default(),
            role: Role::Idle,
            has_told_of_wait: false,
        };
        std::thread::spawn(move || {
            let mut seen_wakes = 0;
            loop {
                let is_in_outage = self.cluster().state().outage.is_some();
                let done = if is_in_outage { self.join_anew() } else { self.take_part(&mut seen) };
                if self.cluster().state().has_left {
                    return;
                }
                self.node.shutdown.on_error(done);
                self.cluster().announce_change();
                self.cluster().sleep(LOOK_EVERY, &mut seen_wakes);
            }
        });
    }

    fn cluster(&self) -> &Cluster {
        &self.renewal.cluster
    }

    fn take_part(&self, seen: &mut Seen) -> Result<()> {
        let state = self.cluster().state();
        let roster = state.roster.clone();
        let role = state.role;
        drop(state);
        if roster.has_lost_node_since(&seen.roster) {
            self.scheduler.do_send(Order::TellAll(HostMessage::NodeLost));
        }
        if !Arc::ptr_eq(&roster, &seen.roster) || role != seen.role {
            self.balance(&roster, role)?;
            self.tell_of_wait(&roster, role, seen);
            self.warn_of_other_policies(&roster, &seen.roster);
        }
        seen.roster = roster;
        seen.role = role;
        self.hand_back()?;
        self.listen(seen)
    }

    fn balance(&self, roster: &Roster, role: Role) -> Result<()> {
        let membership = &self.cluster().membership;
        if roster.members.iter().any(|member| member.is_lost) {
            let expelled = membership.expel_lost()?;
            for member in roster.members.iter().filter(|member| expelled.contains(&member.id)) {
                let shards = roster.held_by(Some(member.id)).filter(|lease| lease.is_shard()).count();
                log::warn!(node:% = member.id, name = member.profile.name, shards; "a node has been silent for its whole lease");
            }
            // The next roster shows what is free now.
            self.cluster().wake_threads();
            return Ok(());
        }
        let held = self.cluster().state().held();
        let plan = roster.plan(membership.node(), role, &held, &self.node.config());
        let state = self.cluster().state();
        plan.give_up.iter().filter_map(|lease| state.leases.get(lease)).for_each(HeldLease::begin_leaving);
        drop(state);
        if plan.take.is_empty() { Ok(()) } else { self.take(&plan) }
    }

    fn take(&self, plan: &Plan) -> Result<()> {
        let taken = self.cluster().membership.take(plan, self.node.clock.now())?;
        // The last holder may have had other `shared` tables, and so have stored a pause under another name.
        let settings = &self.node.settings;
        let former_owners = read_former_owners(&*self.node.store, &settings.config(), self.node.clock.now())?;
        settings.set_former_owners(former_owners);
        let mut state = self.cluster().state();
        for &holding in &taken {
            let held = HeldLease::new(holding);
            // The node may have begun to stop meanwhile, or lost its database.
            if state.role == Role::Idle || state.outage.is_some() {
                held.begin_leaving();
            }
            state.leases.insert(holding.lease, held);
            state.gained.push(holding.lease);
        }
        if !taken.is_empty() && state.role == Role::Serving {
            log::info!(leases = taken.len(), shards = state.shards(); "leases taken");
        }
        drop(state);
        // The next plan, and `status`, need a roster that shows the change.
        self.cluster().wake_threads();
        Ok(())
    }

    /// Has the hosts of leaving shards finish, and hands back the shards whose hosts all have.
    fn hand_back(&self) -> Result<()> {
        let state = self.cluster().state();
        let shards = || state.leases.iter().filter(|(lease, _)| lease.is_shard());
        if shards().any(|(_, held)| held.is_leaving()) {
            self.scheduler.do_send(Order::LetGo);
        }
        let let_go: Vec<Lease> = shards().filter(|(_, held)| held.is_let_go()).map(|(lease, _)| *lease).collect();
        // In an outage, what was sent may not have been stored.
        if let_go.is_empty() || state.outage.is_some() {
            return Ok(());
        }
        drop(state);
        self.cluster().membership.hand_back(&let_go)?;
        let mut state = self.cluster().state();
        state.leases.retain(|lease, _| !let_go.contains(lease));
        if state.role == Role::Serving {
            log::info!(leases = let_go.len(), shards = state.shards(); "leases handed back");
        }
        Ok(())
    }

    fn listen(&self, seen: &mut Seen) -> Result<()> {
        let asked_at = Instant::now();
        self.node.store.catch_up()?;
        let publishers = self.node.store.publishers();
        if !Arc::ptr_eq(&publishers, &seen.publishers) {
            seen.publishers = publishers;
            self.scheduler.do_send(Order::TellAll(HostMessage::Reconsider));
        }
        let held = self.cluster().state().held();
        let messages = self.cluster().membership.receive(&held)?;
        for message in &messages {
            if let NodeMessage::SourceChanged(id) = message {
                self.node.copies.forget(*id);
            }
        }
        self.cluster().state().requests_seen_at = asked_at;
        if !messages.is_empty() {
            self.scheduler.do_send(Order::Receive(messages));
        }
        Ok(())
    }

    /// A person may be watching a command or a round, which would otherwise seem to hang.
    fn tell_of_wait(&self, roster: &Roster, role: Role, seen: &mut Seen) {
        let is_waiting = matches!(role, Role::Round | Role::Fetching) && !seen.has_told_of_wait;
        let holds_up =
            |member: &&Member| member.silent_for > SILENT_AFTER && roster.held_by(Some(member.id)).count() > 0;
        if is_waiting && let Some(member) = roster.members.iter().find(holds_up) {
            let seconds = member.lease.saturating_sub(member.silent_for).as_secs();
            log::warn!(name = member.profile.name, seconds; "a node is silent, so its hosts wait until its lease has run out");
            seen.has_told_of_wait = true;
        }
    }

    fn warn_of_other_policies(&self, roster: &Roster, earlier: &Roster) {
        let own = self.node.config().policy_digest();
        let node = self.cluster().membership.node();
        let known: Vec<_> = earlier.with_other_policy(node).map(|member| member.id).collect();
        for member in roster.with_other_policy(node).filter(|member| !known.contains(&member.id)) {
            let profile = &member.profile;
            log::warn!(node:% = member.id, name = profile.name, policy = profile.policy, own; "another node has a different policy");
        }
    }

    /// What the node knew of its work may be wrong after a failed read, so it begins again as a new member. First it
    /// stores what it has fetched, unless it has been expelled.
    fn join_anew(&self) -> Result<()> {
        self.scheduler.do_send(Order::LetGo);
        if !self.cluster().state().leases.values().all(HeldLease::is_let_go) {
            return Ok(());
        }
        let (done, is_done) = mpsc::channel();
        self.storage.do_send(Write(Box::new(move |_| _ = done.send(()))));
        let _ = is_done.recv();
        // Joining alone would succeed while the store itself is locked.
        self.node.store.catch_up()?;
        self.renewal.join()?;
        self.scheduler.do_send(Order::Forget);
        let mut state = self.cluster().state();
        state.leases.clear();
        state.gained.clear();
        state.outage = None;
        log::info!("this node has joined the cluster again");
        Ok(())
    }
}
