//! A tree that fetches many keys in one trip to the server.
//!
//! The layout reads one key after another. [`Prefetch::load`] lets it do so on what has been fetched so far, notes all
//! that it missed, fetches that at once, and lets it try again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use kibar_core::state::Tables;

use super::pairs::{self, PageRequest, ResultPage};
use super::session::Session;
use crate::error::Result;
use crate::interface::Rows;
use crate::layout::load;
use crate::layout::tree::{Pair, Tree, Writes};
use crate::lock::locked;

/// It lives for one read or one transaction, since it never forgets what it has fetched.
pub struct Prefetch {
    session: Arc<dyn Session>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    values: HashMap<Vec<u8>, Option<Vec<u8>>>,
    pages: BTreeMap<PageRequest, ResultPage>,
    /// While this is present, what has not been fetched reads as absent and is noted here.
    missed: Option<Wanted>,
    /// These wait for the commit.
    writes: Writes,
}

#[derive(Default)]
struct Wanted {
    keys: BTreeSet<Vec<u8>>,
    pages: BTreeSet<PageRequest>,
}

impl Prefetch {
    pub fn new(session: Arc<dyn Session>) -> Arc<Self> {
        Arc::new(Self { session, memory: Mutex::default() })
    }

    pub fn load(self: &Arc<Self>, tables: &mut Tables) -> Result<()> {
        let tree: Arc<dyn Tree> = self.clone();
        loop {
            locked(&self.memory).missed = Some(Wanted::default());
            let loaded = load::load(&tree, tables);
            let mut memory = locked(&self.memory);
            let missed = memory.missed.take().unwrap_or_default();
            if loaded.is_err() || missed.keys.is_empty() && missed.pages.is_empty() {
                return loaded;
            }
            memory.fetch(&*self.session, missed)?;
        }
    }

    pub fn fetch_keys(&self, keys: Vec<Vec<u8>>) -> Result<()> {
        let mut memory = locked(&self.memory);
        let keys = keys.into_iter().filter(|key| !memory.values.contains_key(key)).collect();
        memory.fetch(&*self.session, Wanted { keys, ..Wanted::default() })
    }

    pub fn take_writes(&self) -> Writes {
        std::mem::take(&mut locked(&self.memory).writes)
    }

    fn page(&self, request: PageRequest) -> Result<ResultPage> {
        let mut memory = locked(&self.memory);
        if !memory.pages.contains_key(&request) {
            memory.miss(&*self.session, Wanted { pages: [request.clone()].into(), ..Wanted::default() })?;
        }
        Ok(memory.pages.get(&request).cloned().unwrap_or_default())
    }
}

impl Memory {
    fn miss(&mut self, session: &dyn Session, wanted: Wanted) -> Result<()> {
        let Some(missed) = &mut self.missed else { return self.fetch(session, wanted) };
        missed.keys.extend(wanted.keys);
        missed.pages.extend(wanted.pages);
        Ok(())
    }

    fn fetch(&mut self, session: &dyn Session, Wanted { keys, pages }: Wanted) -> Result<()> {
        let (backwards, forwards): (Vec<_>, Vec<_>) = pages.into_iter().partition(|request| request.is_backwards);
        let groups = Vec::from_iter([forwards, backwards].into_iter().filter(|requests| !requests.is_empty()));
        let mut queries = Vec::from_iter(groups.iter().map(|requests| pairs::get_pages(requests)));
        if !keys.is_empty() {
            queries.push(pairs::get(&keys));
        }
        let mut answers = session.run(&queries)?.into_iter();
        for (requests, rows) in groups.into_iter().zip(&mut answers) {
            let pages = pairs::pages_of(&requests, &rows);
            let found = pages.iter().flat_map(|page| &page.pairs);
            self.values.extend(found.map(|(key, value)| (key.clone(), Some(value.clone()))));
            self.pages.extend(requests.into_iter().zip(pages));
        }
        self.values.extend(keys.into_iter().map(|key| (key, None)));
        let found = answers.flatten().map(|row| pairs::pair_of(&row));
        self.values.extend(found.map(|(key, value)| (key, Some(value))));
        Ok(())
    }
}

impl Tree for Prefetch {
    fn value(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut memory = locked(&self.memory);
        if !memory.values.contains_key(key) {
            memory.miss(&*self.session, Wanted { keys: [key.to_vec()].into(), ..Wanted::default() })?;
        }
        Ok(memory.values.get(key).cloned().flatten())
    }

    fn range(self: Arc<Self>, start: Vec<u8>, end: Vec<u8>, is_backwards: bool) -> Rows<Pair> {
        pairs::range(start, end, is_backwards, move |request| self.page(request))
    }

    fn apply(&self, writes: Writes) -> Result<()> {
        locked(&self.memory).writes.extend(writes);
        Ok(())
    }
}
