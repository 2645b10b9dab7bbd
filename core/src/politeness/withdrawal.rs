//! The **withdraw** rule: the articles that the operator has taken down, and how their copies are recognised.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::article::Article;
use crate::model::entry::StoredEntry;
use crate::model::ids::{EntryId, SourceId};
use crate::model::whereabouts::{Area, ArticleAddress, Lead};
use crate::text::{digest, digest_of_all};
use crate::time::Time;
use crate::urls;

/// So many of the sources that list a withdrawn article are remembered, to be read anew if that is undone.
const LISTERS: usize = 1000;

/// Stands for an entry's number in the occurrence of an item that has no entry yet.
pub const NOT_STORED: u64 = 0;

/// What a takedown needs to know of an entry, which may have expired.
#[derive(Clone, Debug)]
pub struct Occurrence {
    pub entry: EntryId,
    pub link: Option<Url>,
    pub article: Article,
    /// The digests by which its own source knows it, so that it is still found after its link has changed.
    pub identity: [u64; 2],
    /// The digest of its title.
    pub title: Option<u64>,
    /// Present if its site may list it under a new link, with this date and the same title.
    pub date: Option<Time>,
}

/// How far what a source and a page say of an entry can be believed. Without this care, a stranger could have a takedown
/// remove any other article, by listing or naming that one as if it were a copy.
#[derive(Clone, Copy, Default)]
pub struct Trust {
    /// Whether its source is on the site of its link.
    pub is_listed_by_its_site: bool,
    /// Whether its canonical link is on that site too.
    pub has_canonical_at_home: bool,
}

impl Occurrence {
    pub fn of(entry: &StoredEntry) -> Self {
        let title = entry.fields.title.as_ref().map(digest);
        Self {
            entry: entry.id,
            link: entry.link(),
            article: entry.article,
            identity: [0; 2],
            title,
            date: entry.fields.published,
        }
    }

    /// Where its copies may be.
    pub fn leads(&self) -> Vec<Lead> {
        let mut leads = Vec::from_iter(self.link.iter().flat_map(|link| leads_to(link, self.date)));
        if let Article::Canonical(key) = self.article {
            leads.push(Lead::All(Area::of_canonical(key)));
        }
        leads
    }

    /// The keys of its entry, its link and its guid, which a withdrawal of it always bans.
    fn own_keys(&self) -> Vec<u64> {
        let link = self.link.as_ref();
        let mut keys = vec![self.entry.digest()];
        if let Article::Post(key) = self.article {
            keys.push(key);
        } else {
            keys.push(Article::AtLink.key(self.entry, link).hash);
            keys.extend(link.and_then(key_of_editions));
        }
        let identity = self.identity.iter().filter(|key| **key != 0);
        keys.extend(identity.map(|key| digest_of_all([self.entry.source, *key])));
        if self.entry.number == NOT_STORED {
            // All of a source's new items have this id, which must not make them copies.
            keys.retain(|key| *key != self.entry.digest());
        }
        keys
    }

    fn canonical(&self) -> Option<u64> {
        if let Article::Canonical(key) = self.article { Some(key) } else { None }
    }

    /// Some sites name one canonical link on all their pages, so that link alone makes no two of them copies.
    fn key_of_canonical_and_title(&self) -> Option<u64> {
        Some(digest_of_all([self.canonical()?, self.title?]))
    }

    fn key_of_title_and_date(&self) -> Option<u64> {
        let address = ArticleAddress::of(self.link.as_ref()?.as_str())?;
        Some(digest_of_all([digest(address.host), self.title?, self.date?.secs() as u64]))
    }

    /// The keys that a withdrawal which covers it bans from then on.
    fn keys_to_ban(&self, trust: Trust) -> Vec<u64> {
        let mut keys = self.own_keys();
        if trust.is_listed_by_its_site {
            keys.extend(self.key_of_title_and_date());
        }
        if trust.has_canonical_at_home {
            keys.extend(self.canonical().map(key_of_all_posts).into_iter().chain(self.key_of_canonical_and_title()));
        }
        keys
    }

    /// The keys of the typed URLs that mean it. A URL means every post there, and without a fragment every anchor.
    fn url_keys(&self) -> impl Iterator<Item = u64> {
        let keys = |link| [urls::link_key(link), urls::page_key(link)].into_iter().chain(key_of_editions(link));
        self.link.iter().flat_map(keys).map(key_of_all_posts)
    }
}

/// Equal for the desktop, mobile and AMP addresses of an article.
fn key_of_editions(link: &Url) -> Option<u64> {
    if urls::is_home_page(link) {
        return None;
    }
    Some(ArticleAddress::of(link.as_str())?.digest)
}

/// A fragment names one post on a page, and so not all of its editions.
fn key_of_whole_page(link: &Url) -> Option<u64> {
    if link.fragment().is_some() {
        return None;
    }
    key_of_editions(link)
}

/// To the entries at a link, and to those whose pages name it as canonical.
pub fn leads_to(link: &Url, date: Option<Time>) -> impl Iterator<Item = Lead> + use<> {
    let canonical = spellings(link).into_iter().map(|url| Lead::All(Area::of_canonical(urls::page_key(&url))));
    canonical.chain(Lead::to_article(link.as_str(), date))
}

fn key_of_all_posts(link: u64) -> u64 {
    link.rotate_left(1)
}

/// A typed URL first, and then as a feed may have it: with or without a final slash, and with escapes in either case.
fn spellings(url: &Url) -> Vec<Url> {
    let stem = url.path().trim_end_matches('/');
    let mut spellings = vec![url.clone()];
    for change_case in [str::to_ascii_uppercase, str::to_ascii_lowercase] {
        let mut parts = stem.split('%');
        let mut path = parts.next().unwrap_or_default().to_owned();
        for part in parts {
            let (digits, rest) = part.split_at(part.len().min(2));
            path.extend(["%", &change_case(digits), rest]);
        }
        for ending in ["", "/"] {
            let mut spelling = url.clone();
            spelling.set_path(&format!("{path}{ending}"));
            spellings.push(spelling);
        }
    }
    spellings
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Withdrawal {
    pub url: Option<Url>,
    /// The entry that the operator named. Without one, they named the URL.
    pub entry: Option<EntryId>,
    pub at: Time,
    pub note: Option<String>,
}

impl Withdrawal {
    fn first_keys(&self) -> Vec<u64> {
        match (self.entry, &self.url) {
            (Some(entry), _) => vec![entry.digest()],
            (None, Some(url)) => {
                let keys = |url: &Url| [key_of_all_posts(urls::link_key(url)), urls::page_key(url)];
                let editions = key_of_whole_page(url).map(key_of_all_posts);
                spellings(url).iter().flat_map(keys).chain(editions).collect()
            }
            (None, None) => Vec::new(),
        }
    }

    /// Whether both name one entry, or one URL.
    pub fn has_same_subject(&self, other: &Self) -> bool {
        let key = |url: &Url| key_of_whole_page(url).unwrap_or(urls::link_key(url));
        let link = |withdrawal: &Self| withdrawal.url.as_ref().map(key);
        self.entry.is_some() && self.entry == other.entry || self.url.is_some() && link(self) == link(other)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Withdrawals {
    /// By their first key.
    requests: BTreeMap<u64, Withdrawal>,
    /// Each key that is taken down, with the first key of its withdrawal.
    keys: BTreeMap<u64, u64>,
    /// By a withdrawal's first key, the sources that have listed its article.
    #[serde(default)]
    listers: BTreeMap<u64, BTreeSet<SourceId>>,
    /// Where stored entries have still to be looked for.
    #[serde(default)]
    pub leads: BTreeSet<Lead>,
}

impl Withdrawals {
    pub fn all(&self) -> impl Iterator<Item = &Withdrawal> {
        self.requests.values()
    }

    pub fn is_empty(&self) -> bool {
        self.requests.is_empty()
    }

    /// One that is made again keeps its date, and its note unless it has a new one.
    pub fn add(&mut self, withdrawal: &Withdrawal) {
        let keys = withdrawal.first_keys();
        let Some(&first) = keys.first() else { return };
        let recorded = self.requests.entry(first).or_insert_with(|| withdrawal.clone());
        recorded.note = withdrawal.note.clone().or(recorded.note.take());
        self.add_keys(keys, first);
    }

    fn add_keys(&mut self, keys: Vec<u64>, first: u64) {
        for key in keys {
            self.keys.entry(key).or_insert(first);
        }
    }

    /// Lifts those with the same subject, if there are any, and returns the sources that have listed the article.
    pub fn lift(&mut self, like: &Withdrawal) -> Option<BTreeSet<SourceId>> {
        let lifted = Vec::from_iter(self.requests.extract_if(.., |_, withdrawal| withdrawal.has_same_subject(like)));
        let listers = lifted.iter().filter_map(|(first, _)| self.listers.remove(first)).flatten().collect();
        self.keys.retain(|_, first| self.requests.contains_key(first));
        // A key that two of them had must stay with the other.
        for withdrawal in self.requests.clone().values() {
            self.add(withdrawal);
        }
        (!lifted.is_empty()).then_some(listers)
    }

    fn first_key_for(&self, mut keys: impl Iterator<Item = u64>) -> Option<u64> {
        keys.find_map(|key| self.keys.get(&key).copied())
    }

    fn find_by_links(&self, occurrence: &Occurrence) -> Option<u64> {
        let by_canonical = occurrence.canonical().into_iter().chain(occurrence.key_of_canonical_and_title());
        self.first_key_for(occurrence.own_keys().into_iter().chain(occurrence.url_keys()).chain(by_canonical))
    }

    fn find(&self, occurrence: &Occurrence) -> Option<u64> {
        self.find_by_links(occurrence).or_else(|| self.first_key_for(occurrence.key_of_title_and_date().into_iter()))
    }

    pub fn cover(&self, occurrence: &Occurrence) -> bool {
        !self.is_empty() && self.find(occurrence).is_some()
    }

    /// Has the withdrawal that covers an occurrence also cover all else that goes by its keys.
    pub fn extend_to_copies_of(&mut self, occurrence: &Occurrence, trust: Trust) {
        let Some(first) = self.find(occurrence) else { return };
        if trust.is_listed_by_its_site || self.find_by_links(occurrence).is_some() {
            self.add_keys(occurrence.keys_to_ban(trust), first);
            self.leads.extend(occurrence.leads());
        }
        self.listers.entry(first).or_default().insert(occurrence.entry.source_id());
    }

    /// Whether an occurrence is covered, and its source is not yet known to list it.
    pub fn has_new_lister(&self, occurrence: &Occurrence) -> bool {
        let Some(first) = self.find(occurrence) else { return false };
        self.listers
            .get(&first)
            .is_none_or(|known| known.len() < LISTERS && !known.contains(&occurrence.entry.source_id()))
    }
}
