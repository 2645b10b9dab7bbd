//! The tree, with a query for each read and write.

use std::sync::Arc;

use super::pairs::{get, get_pages, pages_of, pair_of, range, write};
use super::prefetch::Prefetch;
use super::session::Session;
use crate::error::Result;
use crate::interface::Rows;
use crate::layout::tree::{Pair, Reading, Tree, Writes};

pub struct Pairs(Arc<dyn Session>);

impl Pairs {
    pub fn tree(session: Arc<dyn Session>) -> Arc<dyn Tree> {
        Arc::new(Self(session))
    }
}

impl Tree for Pairs {
    fn value(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        Ok(self.0.query(get([&key.to_vec()]))?.first().map(|row| pair_of(row).1))
    }

    fn range(self: Arc<Self>, start: Vec<u8>, end: Vec<u8>, is_backwards: bool) -> Rows<Pair> {
        let fetch = move |request| {
            let requests = [request];
            let rows = self.0.query(get_pages(&requests))?;
            Ok(pages_of(&requests, &rows).remove(0))
        };
        range(start, end, is_backwards, fetch)
    }

    fn apply(&self, writes: Writes) -> Result<()> {
        self.0.run(&write(writes)?).map(drop)
    }

    fn read_together(&self, _: &Arc<dyn Tree>, reading: &mut Reading) -> Result<()> {
        Prefetch::new(self.0.clone()).gather(reading)
    }
}
