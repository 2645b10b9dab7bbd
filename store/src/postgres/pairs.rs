//! The table `kibar.pairs` as an ordered map of bytes.

use std::collections::HashMap;
use std::sync::Arc;

use kibar_core::cluster::lease::Lease;
use kibar_core::model::ids::SourceId;
use kibar_core::sources::source::Source;
use ring::digest::{SHA256, digest};
use tokio_postgres::Row;

use super::query::Query;
use super::session::Session;
use crate::error::Result;
use crate::interface::Rows;
use crate::layout::key::Key;
use crate::layout::tree::{Pair, Writes};
use crate::layout::{codec, keys};

/// An index takes no key above 2.7 KB. One that is longer than this is stored as its start and its digest.
const LONGEST_KEY: usize = 1900;
/// Most scans want only their first few rows. Each further page is larger, while pages stay below `PAGE_BYTES`.
const FIRST_PAGE_ROWS: usize = 8;
const MOST_PAGE_ROWS: usize = 1024;
const PAGE_BYTES: usize = 2 << 20;

const GET: &str = "SELECT key, long_key, value, xmin::text FROM kibar.pairs WHERE key = ANY($1)";
const PUT: &str = "INSERT INTO kibar.pairs (key, long_key, value, shard) \
                   SELECT * FROM unnest($1::bytea[], $2::bytea[], $3::bytea[], $4::smallint[]) \
                   ON CONFLICT (key) DO UPDATE SET value = excluded.value, shard = excluded.shard";
const DELETE: &str = "DELETE FROM kibar.pairs WHERE key = ANY($1)";
const IN_SHARD: &str =
    "SELECT key, long_key, value FROM kibar.pairs WHERE shard = $1 AND key > $2 ORDER BY key LIMIT $3";

pub fn stored_key(key: &[u8]) -> Vec<u8> {
    if key.len() <= LONGEST_KEY { key.to_vec() } else { [&key[..LONGEST_KEY], digest(&SHA256, key).as_ref()].concat() }
}

pub fn pair_of(row: &Row) -> Pair {
    let long_key: Option<Vec<u8>> = row.get(1);
    (long_key.unwrap_or_else(|| row.get(0)), row.get(2))
}

/// Names the transaction that wrote a row, and so changes with every write.
pub fn version_of(row: &Row) -> String {
    row.get(3)
}

/// Each row that it finds is for [`pair_of`] and [`version_of`].
pub fn get<'a>(keys: impl IntoIterator<Item = &'a Vec<u8>>) -> Query {
    Query::new(GET).with(Vec::from_iter(keys.into_iter().map(|key| stored_key(key))))
}

/// The queries that carry the writes out.
pub fn write(writes: Writes) -> Result<Vec<Query>> {
    let mut deleted = Vec::new();
    let mut keys = Vec::new();
    let mut long_keys = Vec::new();
    let mut values = Vec::new();
    let mut shards = Vec::new();
    for (key, value) in writes {
        let Some(value) = value else {
            deleted.push(stored_key(&key));
            continue;
        };
        keys.push(stored_key(&key));
        shards.push(source_in(&key, &value)?.map(|source| source.shard().0 as i16));
        long_keys.push(if key.len() > LONGEST_KEY { Some(key) } else { None });
        values.push(value);
    }
    let mut queries = Vec::new();
    if !deleted.is_empty() {
        queries.push(Query::new(DELETE).with(deleted));
    }
    if !keys.is_empty() {
        queries.push(Query::new(PUT).with(keys).with(long_keys).with(values).with(shards));
    }
    Ok(queries)
}

fn source_in(key: &[u8], value: &[u8]) -> Result<Option<Source>> {
    if !keys::is_of_source(key) {
        return Ok(None);
    }
    Ok(Some(codec::decode(&keys::source(&SourceId::default()), value)?.row))
}

pub fn sources_in(session: Arc<dyn Session>, shard: Lease) -> Rows<Source> {
    let fetch = move |after: Vec<u8>| {
        let query = Query::new(IN_SHARD).with(shard.0 as i16).with(after).with(MOST_PAGE_ROWS as i64);
        let pairs = Vec::from_iter(session.query(query)?.iter().map(pair_of));
        let last = pairs.get(MOST_PAGE_ROWS - 1).map(|(key, _)| key.clone());
        let sources: Vec<Source> =
            pairs.iter().filter_map(|(key, value)| source_in(key, value).transpose()).collect::<Result<_>>()?;
        let schedule_keys = Vec::from_iter(sources.iter().map(|source| keys::schedule(&source.id).bytes));
        let schedules: HashMap<_, _> = session.query(get(&schedule_keys))?.iter().map(pair_of).collect();
        let mut whole = Vec::new();
        for source in sources {
            let key = keys::schedule(&source.id);
            if let Some(bytes) = schedules.get(&key.bytes) {
                whole.push(Source { schedule: codec::decode(&key, bytes)?, ..source });
            }
        }
        Ok((whole, last))
    };
    paged(Vec::new(), fetch)
}

/// Reads page after page as they are used. `fetch` returns one, and where the next begins if there may be one.
fn paged<P: Send + 'static, T: Send + 'static>(
    first: P,
    fetch: impl Fn(P) -> Result<(Vec<T>, Option<P>)> + Send + 'static,
) -> Rows<T> {
    let mut next = Some(first);
    let next_page = move || match fetch(next.take()?) {
        Ok((items, rest)) => {
            next = rest;
            Some(Vec::from_iter(items.into_iter().map(Ok)))
        }
        Err(error) => Some(vec![Err(error)]),
    };
    Box::new(std::iter::from_fn(next_page).flatten())
}

/// Some rows from one end of a range of stored keys.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct PageRequest {
    start: Vec<u8>,
    end: Vec<u8>,
    pub is_backwards: bool,
    rows: usize,
}

#[derive(Clone, Default)]
pub struct ResultPage {
    pub pairs: Vec<Pair>,
    /// One for each pair.
    pub versions: Vec<String>,
    rest: Option<PageRequest>,
}

impl PageRequest {
    fn first(start: &[u8], end: &[u8], is_backwards: bool) -> Self {
        // Blocks are large, and most scans of them look for one.
        let rows = if start.starts_with(&keys::blocks().bytes) { 1 } else { FIRST_PAGE_ROWS };
        let start = start[..start.len().min(LONGEST_KEY)].to_vec();
        let end = if end.len() <= LONGEST_KEY { end.to_vec() } else { Key::<()>::raw(&end[..LONGEST_KEY]).end() };
        Self { start, end, is_backwards, rows }
    }

    /// The range of stored keys that a page has shown whole.
    pub fn range_of(&self, page: &ResultPage) -> (Vec<u8>, Vec<u8>) {
        match &page.rest {
            None => (self.start.clone(), self.end.clone()),
            Some(rest) if self.is_backwards => (rest.end.clone(), self.end.clone()),
            Some(rest) => (self.start.clone(), rest.start.clone()),
        }
    }

    fn page(&self, mut rows: Vec<&Row>) -> ResultPage {
        rows.sort_by_key(|row| row.get::<_, &[u8]>(0));
        if self.is_backwards {
            rows.reverse();
        }
        let (pairs, versions): (Vec<_>, Vec<_>) = rows.into_iter().map(|row| (pair_of(row), version_of(row))).unzip();
        let Some((last, _)) = pairs.get(self.rows - 1) else {
            return ResultPage { pairs, versions, rest: None };
        };
        let bytes: usize = pairs.iter().map(|(key, value)| key.len() + value.len()).sum();
        let rows = (self.rows * PAGE_BYTES / bytes).clamp(1, MOST_PAGE_ROWS.min(8 * self.rows));
        let rest = if self.is_backwards {
            Self { end: stored_key(last), rows, ..self.clone() }
        } else {
            Self { start: [stored_key(last), vec![0]].concat(), rows, ..self.clone() }
        };
        ResultPage { pairs, versions, rest: Some(rest) }
    }
}

/// Asks for pages that all have one direction. The rows are for [`pages_of`].
pub fn get_pages(requests: &[PageRequest]) -> Query {
    let order = if requests[0].is_backwards { "DESC" } else { "ASC" };
    let sql = format!(
        "SELECT key, long_key, value, xmin::text, place \
         FROM unnest($1::bytea[], $2::bytea[], $3::bigint[]) WITH ORDINALITY AS asked (low, high, most, place), \
         LATERAL (SELECT key, long_key, value, xmin FROM kibar.pairs \
                  WHERE key >= low AND key < high ORDER BY key {order} LIMIT most) AS found"
    );
    Query::new(sql)
        .with(Vec::from_iter(requests.iter().map(|request| request.start.clone())))
        .with(Vec::from_iter(requests.iter().map(|request| request.end.clone())))
        .with(Vec::from_iter(requests.iter().map(|request| request.rows as i64)))
}

pub fn pages_of(requests: &[PageRequest], rows: &[Row]) -> Vec<ResultPage> {
    let mut found = vec![Vec::new(); requests.len()];
    for row in rows {
        let place: i64 = row.get(4);
        found[place as usize - 1].push(row);
    }
    requests.iter().zip(found).map(|(request, rows)| request.page(rows)).collect()
}

/// A range of the tree, read through `fetch`.
pub fn range(
    start: Vec<u8>,
    end: Vec<u8>,
    is_backwards: bool,
    fetch: impl Fn(PageRequest) -> Result<ResultPage> + Send + 'static,
) -> Rows<Pair> {
    let first = PageRequest::first(&start, &end, is_backwards);
    let pairs = paged(first, move |request| fetch(request).map(|page| (page.pairs, page.rest)));
    // The bounds of a request are wider than these if they are long.
    Box::new(pairs.filter(move |pair| pair.as_ref().map_or(true, |(key, _)| start <= *key && *key < end)))
}
