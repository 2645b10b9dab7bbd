//! A tree that fetches many keys in one trip to the server.
//!
//! The layout reads one key after another. [`Prefetch::gather`] lets it do so on what has been fetched so far, notes all
//! that it missed, fetches that at once, and lets it try again.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use kibar_core::state::Tables;

use super::pairs::{self, PageRequest, ResultPage};
use super::read_set::ReadSet;
use super::session::Session;
use crate::error::Result;
use crate::interface::Rows;
use crate::layout::load;
use crate::layout::tree::{Pair, Reading, Tree, Writes};
use crate::lock::locked;

/// It lives for one read or one transaction, since it never forgets what it has fetched.
pub struct Prefetch {
    session: Arc<dyn Session>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    values: HashMap<Vec<u8>, Option<Stored>>,
    pages: BTreeMap<PageRequest, ResultPage>,
    /// What has been looked at, which may be less than what has been fetched.
    read: Wanted,
    /// These are fetched with the next trip.
    to_bring_along: Vec<Vec<u8>>,
    /// While this is present, what has not been fetched reads as absent and is noted here.
    missed: Option<Wanted>,
    /// These wait for the commit.
    writes: Writes,
}

struct Stored {
    value: Vec<u8>,
    version: String,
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
        self.gather(&mut |tree| load::load(tree, tables))
    }

    pub fn gather(self: &Arc<Self>, reading: &mut Reading) -> Result<()> {
        let tree: Arc<dyn Tree> = self.clone();
        loop {
            locked(&self.memory).missed = Some(Wanted::default());
            let loaded = reading(&tree);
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

    pub fn bring_along(&self, key: Vec<u8>) {
        locked(&self.memory).to_bring_along.push(key);
    }

    /// A value that has been fetched. It does not count as read.
    pub fn peek(&self, key: &[u8]) -> Option<Vec<u8>> {
        Some(locked(&self.memory).values.get(key)?.as_ref()?.value.clone())
    }

    pub fn read_set(&self) -> ReadSet {
        let memory = locked(&self.memory);
        let mut read_set = ReadSet::default();
        for key in &memory.read.keys {
            if let Some(stored) = memory.values.get(key) {
                read_set.add_key(key, stored.as_ref().map(|stored| stored.version.as_str()));
            }
        }
        for (request, page) in memory.pages.iter().filter(|(request, _)| memory.read.pages.contains(request)) {
            read_set.add_page(request, page);
        }
        read_set
    }

    pub fn take_writes(&self) -> Writes {
        std::mem::take(&mut locked(&self.memory).writes)
    }

    fn page(&self, request: PageRequest) -> Result<ResultPage> {
        let mut memory = locked(&self.memory);
        if !memory.pages.contains_key(&request) {
            memory.miss(&*self.session, Wanted { pages: [request.clone()].into(), ..Wanted::default() })?;
        }
        let page = memory.pages.get(&request).cloned().unwrap_or_default();
        memory.read.pages.insert(request);
        Ok(page)
    }
}

impl Memory {
    fn miss(&mut self, session: &dyn Session, wanted: Wanted) -> Result<()> {
        let Some(missed) = &mut self.missed else { return self.fetch(session, wanted) };
        missed.keys.extend(wanted.keys);
        missed.pages.extend(wanted.pages);
        Ok(())
    }

    fn fetch(&mut self, session: &dyn Session, Wanted { mut keys, pages }: Wanted) -> Result<()> {
        keys.extend(self.to_bring_along.drain(..));
        if keys.is_empty() && pages.is_empty() {
            return Ok(());
        }
        let (backwards, forwards): (Vec<_>, Vec<_>) = pages.into_iter().partition(|request| request.is_backwards);
        let groups = Vec::from_iter([forwards, backwards].into_iter().filter(|requests| !requests.is_empty()));
        let mut queries = Vec::from_iter(groups.iter().map(|requests| pairs::get_pages(requests)));
        if !keys.is_empty() {
            queries.push(pairs::get(&keys));
        }
        let mut answers = session.run(&queries)?.into_iter();
        for (requests, rows) in groups.into_iter().zip(&mut answers) {
            let pages = pairs::pages_of(&requests, &rows);
            for ((key, value), version) in pages.iter().flat_map(|page| page.pairs.iter().zip(&page.versions)) {
                let stored = || Some(Stored { value: value.clone(), version: version.clone() });
                self.values.entry(key.clone()).or_insert_with(stored);
            }
            self.pages.extend(requests.into_iter().zip(pages));
        }
        self.values.extend(keys.into_iter().map(|key| (key, None)));
        for row in answers.flatten() {
            let (key, value) = pairs::pair_of(&row);
            self.values.insert(key, Some(Stored { value, version: pairs::version_of(&row) }));
        }
        Ok(())
    }
}

impl Tree for Prefetch {
    fn value(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut memory = locked(&self.memory);
        if !memory.values.contains_key(key) {
            memory.miss(&*self.session, Wanted { keys: [key.to_vec()].into(), ..Wanted::default() })?;
        }
        if !memory.read.keys.contains(key) {
            memory.read.keys.insert(key.to_vec());
        }
        Ok(memory.values.get(key).and_then(Option::as_ref).map(|stored| stored.value.clone()))
    }

    fn range(self: Arc<Self>, start: Vec<u8>, end: Vec<u8>, is_backwards: bool) -> Rows<Pair> {
        pairs::range(start, end, is_backwards, move |request| self.page(request))
    }

    fn apply(&self, writes: Writes) -> Result<()> {
        locked(&self.memory).writes.extend(writes);
        Ok(())
    }
}
