//! The **withdraw** rule: the articles that the operator has taken down, and how their copies are recognised.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use url::Url;

use crate::model::article::Article;
use crate::model::entry::StoredEntry;
use crate::model::ids::{EntryId, SourceId};
use crate::model::whereabouts::{Area, ArticleAddress, Lead};
use crate::text::digest;
use crate::time::Time;
use crate::urls;

/// So many of the sources that list a withdrawn article are remembered, to be read anew if that is undone.
const LISTERS: usize = 1000;

/// What a takedown needs to know of an entry, which may have expired.
#[derive(Clone, Debug)]
pub struct Occurrence {
    pub entry: EntryId,
    pub link: Option<Url>,
    pub article: Article,
    /// The digests by which its own source knows it, so that it is still found after its link has changed.
    pub identity: [u64; 2],
    /// The digest of its title, and its date. With these its site may list it under a new link.
    pub post: Option<(u64, Time)>,
}

impl Occurrence {
    pub fn of(entry: &StoredEntry) -> Self {
        let post = entry.fields.title.as_ref().map(digest).zip(entry.fields.published);
        Self { entry: entry.id, link: entry.link(), article: entry.article, identity: [0; 2], post }
    }

    /// Where its copies may be.
    pub fn leads(&self) -> Vec<Lead> {
        let mut leads =
            Vec::from_iter(self.link.iter().flat_map(|link| leads_to(link, self.post.map(|(_, date)| date))));
        if let Article::Canonical(key) = self.article {
            leads.push(Lead::All(Area::of_canonical(key)));
        }
        leads
    }

    /// The keys that it shares with its copies and with its own later versions.
    fn own_keys(&self) -> Vec<u64> {
        let link = self.link.as_ref();
        let mut keys = vec![key_of_entry(self.entry), self.article.key(self.entry, link).hash];
        if !matches!(self.article, Article::Post(_)) {
            keys.push(Article::AtLink.key(self.entry, link).hash);
            keys.extend(link.and_then(key_of_editions));
        }
        if let Some(((title, date), address)) = self.post.zip(link.and_then(|link| ArticleAddress::of(link.as_str()))) {
            keys.push(digest([digest(address.host), title, date.secs() as u64].map(u64::to_le_bytes).concat()));
        }
        let within_source = |key: &u64| digest([self.entry.source, *key].map(u64::to_le_bytes).concat());
        keys.extend(self.identity.iter().filter(|key| **key != 0).map(within_source));
        keys
    }

    /// The keys of the typed URLs that mean it. A URL means every post there, and without a fragment every anchor.
    fn url_keys(&self) -> impl Iterator<Item = u64> {
        let keys = |link| [urls::link_key(link), urls::page_key(link)].into_iter().chain(key_of_editions(link));
        self.link.iter().flat_map(keys).map(key_of_all_posts)
    }
}

fn key_of_entry(entry: EntryId) -> u64 {
    digest(entry.to_string())
}

/// Equal for the desktop, mobile and AMP addresses of an article.
fn key_of_editions(link: &Url) -> Option<u64> {
    ArticleAddress::of(link.as_str()).filter(|_| !urls::is_home_page(link)).map(|address| address.digest)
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
            (Some(entry), _) => vec![key_of_entry(entry)],
            (None, Some(url)) => {
                let keys = |url: &Url| [key_of_all_posts(urls::link_key(url)), urls::page_key(url)];
                let editions = key_of_editions(url).filter(|_| url.fragment().is_none()).map(key_of_all_posts);
                spellings(url).iter().flat_map(keys).chain(editions).collect()
            }
            (None, None) => Vec::new(),
        }
    }

    /// Whether both name one entry, or one URL.
    pub fn has_same_subject(&self, other: &Self) -> bool {
        let key = |url: &Url| key_of_editions(url).filter(|_| url.fragment().is_none()).unwrap_or(urls::link_key(url));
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
            self.leads.extend(occurrence.leads());
            self.note_lister(occurrence);
        }
    }

    /// Remembers the source of an occurrence that is covered.
    pub fn note_lister(&mut self, occurrence: &Occurrence) {
        let Some(first) = self.find(occurrence) else { return };
        let listers = self.listers.entry(first).or_default();
        if listers.len() < LISTERS {
            listers.insert(occurrence.entry.source_id());
        }
    }
}
