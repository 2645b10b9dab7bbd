//! The nodes of a cluster, and which leases each should take or give up.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::lease::{Lease, SHARDS, renew_every};
use crate::config::Config;
use crate::time::Time;

/// Names one process for as long as it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct NodeId(pub u32);

impl NodeId {
    /// Numbers one of this node's inquiries, so that any node can tell where the answer goes.
    pub fn inquiry(self, count: u32) -> u64 {
        u64::from(self.0) << 32 | u64::from(count)
    }

    pub fn of_inquiry(number: u64) -> Self {
        Self((number >> 32) as u32)
    }
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:08x}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// It holds a fair share of the leases.
    Serving,
    /// `run --once`, which holds all leases unless a node serves.
    Round,
    /// A command that fetches, which holds all shards unless a node crawls.
    Fetching,
    /// It takes no lease: a command that does not fetch, or a node that is starting or stopping.
    Idle,
}

crate::display::display_as_name!(Role);

/// What a node tells the others about itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    /// Its machine's name and its process id.
    pub name: String,
    pub role: Role,
    pub version: String,
    /// A digest of the settings that all nodes should have alike.
    pub policy: String,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub id: NodeId,
    pub profile: Profile,
    pub lease: Duration,
    /// The time since its last renewal.
    pub silent_for: Duration,
    /// Whether its lease has run out.
    pub is_lost: bool,
    /// By how many seconds its clock is ahead of the database's.
    pub clock_ahead: f64,
}

impl Member {
    pub fn seems_lost(&self) -> bool {
        self.silent_for > self.lease / 2
    }

    /// Whether it has missed a renewal. If it also keeps others from writing, its transaction is ended.
    pub fn may_be_frozen(&self) -> bool {
        self.silent_for > renew_every(self.lease) * 3 / 2
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Holding {
    pub lease: Lease,
    pub holder: Option<NodeId>,
    /// When it was last taken over from a node that did not hand it back. Its hosts wait one full gap from then.
    pub recovered_at: Time,
}

#[derive(Clone, Debug, Default)]
pub struct Roster {
    pub members: Vec<Member>,
    /// Every lease, in order.
    pub holdings: Vec<Holding>,
}

/// What a node is to do about its leases.
#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    pub take: Vec<Lease>,
    pub give_up: Vec<Lease>,
    /// Whether it is to take none of them if another node has been quicker with some.
    pub is_all_or_none: bool,
}

impl Roster {
    pub fn held_by(&self, holder: Option<NodeId>) -> impl Iterator<Item = Lease> {
        self.holdings.iter().filter(move |holding| holding.holder == holder).map(|holding| holding.lease)
    }

    /// Whether a serving node has shown within this time that it is alive.
    pub fn has_node_serving(&self, within: Duration) -> bool {
        self.members.iter().any(|member| member.profile.role == Role::Serving && member.silent_for < within)
    }

    /// The nodes that crawl by another policy than this one has.
    pub fn with_other_policy(&self, node: NodeId) -> impl Iterator<Item = &Member> {
        let own = self.members.iter().find(|member| member.id == node).map(|member| &member.profile.policy);
        self.crawling().filter(move |member| own.is_some_and(|own| *own != member.profile.policy))
    }

    /// When a host was last taken over from a node that did not hand it back.
    pub fn recovered_at(&self, host: &str) -> Time {
        self.holdings.get(usize::from(Lease::of_host(host).0)).map_or(Time::default(), |holding| holding.recovered_at)
    }

    /// The members that are more than a passing command.
    pub fn crawling(&self) -> impl Iterator<Item = &Member> {
        self.members.iter().filter(|member| matches!(member.profile.role, Role::Serving | Role::Round))
    }

    /// Whether a shard has been taken over since the `earlier` roster from a node that did not hand it back.
    pub fn has_lost_node_since(&self, earlier: &Self) -> bool {
        self.holdings.iter().zip(&earlier.holdings).any(|(now, then)| now.recovered_at > then.recovered_at)
    }

    /// `held` are the leases that the node has and is not giving up.
    pub fn plan(&self, node: NodeId, role: Role, held: &[Lease], config: &Config) -> Plan {
        let others = |role| self.members.iter().filter(|it| it.id != node && it.profile.role == role).count();
        let (free_shards, mut free_duties): (Vec<_>, Vec<_>) = self.held_by(None).partition(|lease| lease.is_shard());
        free_duties.retain(|duty| is_set_up(*duty, config));
        let all_shards = || Vec::from_iter((0..SHARDS).map(Lease));
        let may_take_all = free_shards.len() == usize::from(SHARDS) && others(Role::Serving) == 0;
        match role {
            Role::Serving => {
                let fair_share = usize::from(SHARDS).div_ceil(1 + others(Role::Serving));
                let wanted = self.shards_due_to(node, fair_share).into_iter().filter(|it| free_shards.contains(it));
                let give_up = held.iter().copied().filter(|lease| lease.is_shard()).skip(fair_share).collect();
                Plan { take: wanted.chain(free_duties).collect(), give_up, is_all_or_none: false }
            }
            Role::Round if may_take_all => {
                Plan { take: [all_shards(), free_duties].concat(), give_up: Vec::new(), is_all_or_none: true }
            }
            Role::Round if !held.is_empty() => Plan { take: free_duties, ..Plan::default() },
            Role::Fetching if may_take_all && others(Role::Round) == 0 => {
                Plan { take: all_shards(), give_up: Vec::new(), is_all_or_none: true }
            }
            Role::Round | Role::Fetching | Role::Idle => Plan::default(),
        }
    }

    /// Divides the shards that no serving node keeps among those that lack some, in the order of their ids.
    ///
    /// That includes the shards that are not free yet. Idle shards are handed back first, so a node that took whatever
    /// was free would leave all the busy ones to the next.
    fn shards_due_to(&self, node: NodeId, fair_share: usize) -> Vec<Lease> {
        let others = self.members.iter().filter(|it| it.id != node && it.profile.role == Role::Serving).map(|it| it.id);
        let kept_by = |id| self.held_by(Some(id)).filter(|lease| lease.is_shard()).take(fair_share);
        let lack_of = |id| fair_share - kept_by(id).count();
        let kept: BTreeSet<Lease> = others.clone().chain([node]).flat_map(kept_by).collect();
        let due_to_earlier_nodes = others.filter(|id| *id < node).map(lack_of).sum();
        let moving = (0..SHARDS).map(Lease).filter(|shard| !kept.contains(shard));
        moving.skip(due_to_earlier_nodes).take(lack_of(node)).collect()
    }
}

fn is_set_up(duty: Lease, config: &Config) -> bool {
    match duty {
        Lease::STORIES => config.stories.enabled,
        Lease::WEBHOOK => config.webhook.url.is_some(),
        Lease::EXPORTS => config.export.dir.is_some(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::time::SECOND;

    fn roster(roles: &[Role]) -> Roster {
        let member = |(id, &role)| Member {
            id: NodeId(id),
            profile: Profile { name: String::new(), role, version: String::new(), policy: String::new() },
            lease: 30 * SECOND,
            silent_for: SECOND,
            is_lost: false,
            clock_ahead: 0.0,
        };
        let free = |number| Holding { lease: Lease(number), holder: None, recovered_at: Time::default() };
        Roster { members: (0..).zip(roles).map(member).collect(), holdings: (0..=Lease::EXPORTS.0).map(free).collect() }
    }

    /// Lets every member follow its plan twice, and returns how many leases each then holds.
    fn settle(roster: &mut Roster) -> Vec<usize> {
        for Member { id, profile, .. } in [roster.members.clone(), roster.members.clone()].concat() {
            let held = Vec::from_iter(roster.held_by(Some(id)));
            let plan = roster.plan(id, profile.role, &held, &Config::default());
            plan.take.iter().for_each(|lease| roster.holdings[usize::from(lease.0)].holder = Some(id));
            plan.give_up.iter().for_each(|lease| roster.holdings[usize::from(lease.0)].holder = None);
        }
        roster.members.iter().map(|member| roster.held_by(Some(member.id)).count()).collect()
    }

    #[test]
    fn serving_nodes_come_to_fair_shares_and_take_only_the_duties_that_they_are_set_up_for() {
        let mut cluster = roster(&[Role::Serving, Role::Idle, Role::Idle]);
        assert_eq!(settle(&mut cluster), [256 + 1, 0, 0]);
        cluster.members.iter_mut().for_each(|member| member.profile.role = Role::Serving);
        assert_eq!(settle(&mut cluster), [86 + 1, 86, 84]);
    }

    #[test]
    fn nodes_that_join_share_the_busy_shards_though_those_are_handed_back_last() {
        let mut cluster = roster(&[Role::Serving; 3]);
        let is_busy = |lease: Lease| lease.is_shard() && lease.0.is_multiple_of(8);
        for holding in cluster.holdings.iter_mut().filter(|holding| holding.lease.0 < 86 || is_busy(holding.lease)) {
            holding.holder = Some(NodeId(0));
        }
        // The others act first, while only the idle shards are free.
        cluster.members.reverse();
        settle(&mut cluster);
        let busy_shards = |id| cluster.held_by(Some(NodeId(id))).filter(|lease| is_busy(*lease)).count();
        assert_eq!([0, 1, 2].map(busy_shards), [11, 11, 10]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn every_shard_finds_a_holder_however_the_shards_lay_before(
            nodes in 1..8_usize,
            former_holders in prop::collection::vec(0..5_u32, usize::from(SHARDS)),
        ) {
            let mut cluster = roster(&vec![Role::Serving; nodes]);
            for (holding, holder) in cluster.holdings.iter_mut().zip(former_holders) {
                holding.holder = ((holder as usize) < nodes).then_some(NodeId(holder));
            }
            let most_leases = settle(&mut cluster).into_iter().max().unwrap();
            prop_assert!(most_leases <= usize::from(SHARDS).div_ceil(nodes) + 1);
            prop_assert_eq!(cluster.held_by(None).find(|lease| lease.is_shard()), None);
        }
    }

    #[test]
    fn a_round_or_a_command_takes_all_shards_but_only_if_no_one_else_crawls() {
        assert_eq!(settle(&mut roster(&[Role::Fetching, Role::Fetching])), [256, 0]);
        assert_eq!(settle(&mut roster(&[Role::Fetching, Role::Round, Role::Round])), [0, 256 + 1, 0]);
        assert_eq!(settle(&mut roster(&[Role::Fetching, Role::Round, Role::Serving])), [0, 0, 256 + 1]);
    }
}
