//! What a decision has read, and the queries that fail its transaction unless all that is still so.

use super::pairs::{PageRequest, ResultPage, stored_key};
use super::query::Query;
use crate::layout::keys;

/// A row that another writer holds counts as changed, so that no two writers ever wait for each other's rows.
const HOLD: &str = "SELECT kibar.require(count(*) = cardinality($1), 'KBOLD') \
                    FROM (SELECT FROM kibar.pairs WHERE key = ANY($1) FOR UPDATE SKIP LOCKED) AS held";
const CHECK: &str = "SELECT kibar.require(bool_and(versions = array_to_string(ARRAY( \
                         SELECT xmin::text FROM kibar.pairs WHERE key >= low AND key < high ORDER BY key), ' ')), 'KBOLD') \
                     FROM unnest($1, $2, $3) AS seen (low, high, versions)";

/// A range of stored keys, with the versions of all the rows in it.
struct Seen {
    low: Vec<u8>,
    high: Vec<u8>,
    versions: String,
}

#[derive(Default)]
pub struct ReadSet {
    /// The stored routine rows. A source's own row is not among them: whoever reads that holds its schedule.
    to_hold: Vec<Vec<u8>>,
    /// In the tables that can be written without the write lock.
    routine: Vec<Seen>,
    others: Vec<Seen>,
}

impl ReadSet {
    pub fn add_key(&mut self, key: &[u8], version: Option<&str>) {
        let low = stored_key(key);
        if version.is_some() && keys::is_routine(key) && !keys::is_of_source(key) {
            self.to_hold.push(low.clone());
        }
        let high = [&low[..], &[0]].concat();
        self.add(Seen { low, high, versions: version.unwrap_or_default().into() });
    }

    pub fn add_page(&mut self, request: &PageRequest, page: &ResultPage) {
        let (low, high) = request.range_of(page);
        let mut versions = page.versions.clone();
        if request.is_backwards {
            versions.reverse();
        }
        self.add(Seen { low, high, versions: versions.join(" ") });
    }

    fn add(&mut self, seen: Seen) {
        if keys::is_routine(&seen.low) { self.routine.push(seen) } else { self.others.push(seen) }
    }

    /// Locks the routine rows until the transaction ends, and checks them.
    pub fn hold_routine_rows(&self) -> Vec<Query> {
        let hold = (!self.to_hold.is_empty()).then(|| Query::new(HOLD).with(self.to_hold.clone()));
        hold.into_iter().chain(check(&self.routine)).collect()
    }

    /// These stay as they are only while the write lock is held.
    pub fn check_other_rows(&self) -> Option<Query> {
        check(&self.others)
    }
}

fn check(seen: &[Seen]) -> Option<Query> {
    if seen.is_empty() {
        return None;
    }
    let lows = Vec::from_iter(seen.iter().map(|seen| seen.low.clone()));
    let highs = Vec::from_iter(seen.iter().map(|seen| seen.high.clone()));
    let versions = Vec::from_iter(seen.iter().map(|seen| seen.versions.clone()));
    Some(Query::new(CHECK).with(lows).with(highs).with(versions))
}
