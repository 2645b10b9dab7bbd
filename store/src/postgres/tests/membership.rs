//! Leases, the fence around a node that has lost them, and messages.

use std::time::Duration;

use kibar_core::cluster::lease::Lease;
use kibar_core::cluster::message::{Addressee, NodeMessage, Work};
use kibar_core::cluster::roster::{NodeId, Plan, Profile, Role};
use kibar_core::model::ids::SourceId;
use kibar_core::politeness::host::message::HostMessage;
use kibar_core::time::{HOUR, Time};

use super::*;
use crate::postgres::Membership;

fn profile() -> Profile {
    Profile { name: "test".into(), role: Role::Serving, version: String::new(), policy: String::new() }
}

pub fn join(database: &TempDatabase, node: u32, lease: Duration) -> (Arc<dyn Store>, Membership) {
    let store = database.try_open().unwrap();
    let membership = Membership::new(store.clone(), NodeId(node), true);
    membership.join(&profile(), lease).unwrap();
    (store, membership)
}

/// Returns each lease that it got, with the time from which its hosts wait a gap.
fn take(membership: &Membership, leases: &[u16], now: Time) -> Vec<(u16, Time)> {
    let plan = Plan { take: leases.iter().copied().map(Lease).collect(), ..Plan::default() };
    membership.take(&plan, now).unwrap().iter().map(|holding| (holding.lease.0, holding.recovered_at)).collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_node_that_has_lost_its_lease_writes_nothing_and_its_hosts_wait_a_gap() {
    let database = TempDatabase::default();
    let (lost_store, lost) = join(&database, 1, Duration::ZERO);
    let (store, heir) = join(&database, 2, HOUR);
    let never = Time::default();
    assert_eq!(take(&lost, &[0, 1], NOW), [(0, never), (1, never)]);
    assert_eq!(take(&heir, &[0, 1], NOW), []);
    lost.hand_back(&[Lease(0)]).unwrap();

    assert_eq!(lost.expel_lost().unwrap(), []);
    assert_eq!(heir.expel_lost().unwrap(), [NodeId(1)]);
    assert_eq!(take(&heir, &[0, 1], NOW), [(0, never), (1, NOW)]);
    let written = lost_store.write(|state| Ok(add_source(state, "http://a.test/")));
    assert!(matches!(written, Err(Error::Expelled)));
    assert!(matches!(lost.renew(&profile(), NOW), Err(Error::Expelled)));
    store.catch_up().unwrap();
    assert_eq!(store.summary().seq, 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_writer_that_is_interrupted_frees_the_lock_and_has_written_nothing() {
    let database = TempDatabase::default();
    let (store, other) = join(&database, 2, HOUR);
    let frozen = database.try_open().unwrap().pool.write(NodeId(1)).unwrap();
    frozen.run_script("INSERT INTO kibar.pairs (key, value) VALUES ('~', '')").unwrap();
    std::thread::scope(|scope| {
        let writing = scope.spawn(|| write(&store, |state| _ = add_source(state, "http://other.test/")));
        while !writing.is_finished() {
            other.interrupt(NodeId(1)).unwrap();
            std::thread::sleep(Duration::from_millis(50));
        }
    });
    assert!(matches!(frozen.commit(Vec::new()), Err(Error::Away(_))));
    assert_eq!(database.sql("SELECT url FROM kibar.sources"), ["http://other.test/"]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_message_waits_for_the_next_holder_but_a_hint_does_not() {
    let database = TempDatabase::default();
    let (_, sender) = join(&database, 1, HOUR);
    let (_, holder) = join(&database, 2, HOUR);
    let to = Addressee::Holder(Lease(7));
    let messages = [(to, NodeMessage::SweepAt(NOW)), (to, NodeMessage::Hurry(SourceId::default()))];
    sender.send(&messages).unwrap();
    take(&holder, &[7], NOW);
    assert!(sender.receive(&[]).unwrap().is_empty());
    assert!(matches!(holder.receive(&[Lease(7)]).unwrap()[..], [NodeMessage::Hurry(_)]));
    sender.send(&messages[..1]).unwrap();
    assert!(matches!(holder.receive(&[Lease(7)]).unwrap()[..], [NodeMessage::SweepAt(NOW)]));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_message_that_asks_for_work_stays_until_that_is_committed() {
    let database = TempDatabase::default();
    let [(_, lost), (store, heir), (_, third)] = [1, 2, 3].map(|node| join(&database, node, HOUR));
    let reset = NodeMessage::Tell("a.test".into(), HostMessage::Reset);
    third.send(&[(Addressee::Holder(Lease(7)), reset)]).unwrap();
    let received = |membership: &Membership| membership.receive(&[Lease(7)]).unwrap().len();
    assert_eq!([received(&lost), received(&lost), received(&heir)], [1, 0, 1]);
    heir.join(&profile(), HOUR).unwrap();
    assert_eq!(received(&heir), 1);
    write(&store, |state| state.effects.finished.push(Work::reset("a.test")));
    assert_eq!(received(&third), 0);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_source_is_found_in_its_shard() {
    let database = TempDatabase::default();
    let (store, membership) = join(&database, 1, HOUR);
    write(&store, |state| {
        add_source(state, "http://other.test/");
        (0..1500).for_each(|number| _ = add_source(state, &format!("http://n{number}.big.test/")));
    });
    assert_eq!(membership.sources_in(Lease::of_host("big.test")).map(Result::unwrap).count(), 1500);
}
