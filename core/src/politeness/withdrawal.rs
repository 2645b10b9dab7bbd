//! The **withdraw** rule: the articles that the operator has taken down, and how their copies are recognised.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::article::Article;
use crate::model::entry::StoredEntry;
use crate::model::ids::EntryId;
use crate::text::digest;
use crate::time::Time;
use crate::urls;

/// What a takedown needs to know of an entry, which may have expired.
#[derive(Clone, Debug)]
pub struct Occurrence {
    pub entry: EntryId,
    pub link: Option<Url>,
    pub article: Article,
    /// The digests by which its own source knows it, so that it is still found after its link has changed.
    pub identity: [u64; 2],
}

impl Occurrence {
    pub fn of(entry: &StoredEntry) -> Self {
        Self { entry: entry.id, link: entry.link(), article: entry.article, identity: [0; 2] }
    }

    /// The keys that it shares with its copies and with its own later versions.
    fn own_keys(&self) -> Vec<u64> {
        let link = self.link.as_ref();
        let mut keys = vec![key_of_entry(self.entry), self.article.key(self.entry, link).hash];
        if !matches!(self.article, Article::Post(_)) {
            keys.push(Article::AtLink.key(self.entry, link).hash);
        }
        let within_source = |key: &u64| digest([self.entry.source, *key].map(u64::to_le_bytes).concat());
        keys.extend(self.identity.iter().filter(|key| **key != 0).map(within_source));
        keys
    }

    /// The keys of the typed URLs that mean it. A URL means every post there, and without a fragment every anchor.
    fn url_keys(&self) -> impl Iterator<Item = u64> {
        self.link.iter().flat_map(|link| [urls::link_key(link), urls::page_key(link)]).map(key_of_all_posts)
    }
}

fn key_of_entry(entry: EntryId) -> u64 {
    digest(entry.to_string())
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
            (Some(entry), _) => vec![key_of_entry(entry)],
            (None, Some(url)) => {
                let keys = |url: &Url| [key_of_all_posts(urls::link_key(url)), urls::page_key(url)];
                spellings(url).iter().flat_map(keys).collect()
            }
            (None, None) => Vec::new(),
        }
    }

    /// Whether both name one entry, or one URL.
    pub fn has_same_subject(&self, other: &Self) -> bool {
        let link = |withdrawal: &Self| withdrawal.url.as_ref().map(urls::link_key);
        self.entry.is_some() && self.entry == other.entry || self.url.is_some() && link(self) == link(other)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Withdrawals {
    /// By their first key.
    requests: BTreeMap<u64, Withdrawal>,
    /// Each key that is taken down, with the first key of its withdrawal.
    keys: BTreeMap<u64, u64>,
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

    /// Lifts those with the same subject, and returns whether there were any.
    pub fn lift(&mut self, like: &Withdrawal) -> bool {
        let before = self.requests.len();
        self.requests.retain(|_, withdrawal| !withdrawal.has_same_subject(like));
        self.keys.retain(|_, first| self.requests.contains_key(first));
        // A key that two of them had must stay with the other.
        for withdrawal in self.requests.clone().values() {
            self.add(withdrawal);
        }
        self.requests.len() < before
    }

    fn find(&self, occurrence: &Occurrence) -> Option<u64> {
        occurrence.own_keys().into_iter().chain(occurrence.url_keys()).find_map(|key| self.keys.get(&key).copied())
    }

    pub fn cover(&self, occurrence: &Occurrence) -> bool {
        !self.is_empty() && self.find(occurrence).is_some()
    }

    /// Has the withdrawal that covers an occurrence also cover all else that goes by its keys.
    pub fn extend_to_copies_of(&mut self, occurrence: &Occurrence) {
        if let Some(first) = self.find(occurrence) {
            self.add_keys(occurrence.own_keys(), first);
        }
    }
}
