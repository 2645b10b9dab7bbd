//! Every key of the store. There is one tree, and a key's first byte says what it holds.

use std::marker::PhantomData;

use kibar_core::http::Credentials;
use kibar_core::model::ids::{EntryId, IconId, SourceId, StoryId};
use kibar_core::model::job::{Job, Lane, Sent};
use kibar_core::politeness::publisher::Publishers;
use kibar_core::politeness::robots::RobotsCopy;
use kibar_core::sources::identity::Fingerprint;
use kibar_core::sources::sitemap::Child;
use kibar_core::sources::source::Source;
use kibar_core::sources::websub::Subscription;
use kibar_core::stories::model::Budget;
use kibar_core::text::digest;
use kibar_core::time::Time;
use kibar_core::urls;
use ring::digest::{Context, SHA256};
use url::Url;

use super::values::{Block, HostRecord, IconUse, Meta, Page, Preview, SiteIcon, StoryMark, Timer};

/// A key, or the start of some, under which values of type `V` are stored.
pub struct Key<V>(pub Vec<u8>, PhantomData<fn() -> V>);

impl<V> Key<V> {
    pub fn raw(bytes: impl Into<Vec<u8>>) -> Self {
        Self(bytes.into(), PhantomData)
    }

    /// The start of the keys of one table, with room for the rest.
    fn table(letter: u8) -> Self {
        Self(Vec::with_capacity(64), PhantomData).bytes([letter])
    }

    fn bytes(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.0.extend(bytes.as_ref());
        self
    }

    pub fn number(self, number: u64) -> Self {
        self.bytes(number.to_be_bytes())
    }

    fn time(self, time: Time) -> Self {
        self.number(time.micros().max(0) as u64)
    }

    pub fn name(self, name: &str) -> Self {
        self.bytes(name).bytes([0])
    }

    /// The number that follows the first byte.
    pub fn first_number(&self) -> u64 {
        self.0[1..].first_chunk().copied().map_or(0, u64::from_be_bytes)
    }

    pub fn first_time(&self) -> Time {
        Time::from_micros(self.first_number() as i64)
    }

    /// The names that follow the first byte.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0[1..].split(|&byte| byte == 0).map(|name| str::from_utf8(name).unwrap_or_default())
    }

    /// Whether its values are compressed: those that are large and seldom written.
    pub fn is_packed(&self) -> bool {
        matches!(self.0[0], b'c' | b'j' | b'v' | b'R')
    }
}

pub fn meta() -> Key<Meta> {
    Key::table(b'm')
}

pub fn publishers() -> Key<Publishers> {
    Key::table(b'p')
}

pub fn sources() -> Key<Source> {
    Key::table(b's')
}

pub fn source(id: SourceId) -> Key<Source> {
    sources().number(id.number)
}

/// The URLs at a name and its subdomains. Names are written backwards, so that those lie together.
pub fn urls_within(name: &str) -> Key<SourceId> {
    name.rsplit('.').fold(Key::table(b'u'), Key::name)
}

/// A private source is its URL together with its credentials.
pub fn url(url: &Url, credentials: Option<&Credentials>) -> Key<SourceId> {
    let mut hash = Context::new(&SHA256);
    hash.update(url.as_str().as_bytes());
    if let Some(credentials) = credentials {
        hash.update(b"\0");
        credentials.headers().for_each(|(name, value)| hash.update(&[name.as_bytes(), b":", &value, b"\0"].concat()));
    }
    urls_within(urls::host_name(url)).name("").bytes(&hash.finish().as_ref()[..16])
}

/// The sources that are failing, blocked, held or gone.
pub fn troubled_sources() -> Key<SourceId> {
    Key::table(b'b')
}

/// Followed by a source's number: those that are held because they moved to the URL of `original`.
pub fn doubles(original: SourceId) -> Key<SourceId> {
    Key::table(b'd').number(original.number)
}

/// The sources that have unlisted entries, by the age of the oldest.
pub fn expiries() -> Key<SourceId> {
    Key::table(b'o')
}

pub fn expiry(oldest: Time, id: SourceId) -> Key<SourceId> {
    expiries().time(oldest).number(id.number)
}

/// Followed by a chunk's number.
pub fn fingerprints(source: SourceId) -> Key<Vec<Fingerprint>> {
    Key::table(b'f').number(source.number)
}

/// Followed by the last `seq` that a block was written with.
pub fn blocks() -> Key<Block> {
    Key::table(b'c')
}

pub fn hosts() -> Key<HostRecord> {
    Key::table(b'h')
}

pub fn host(name: &str) -> Key<HostRecord> {
    hosts().name(name)
}

/// Followed by a host's name: until when it is paused or slowed.
pub fn troubled_hosts() -> Key<Time> {
    Key::table(b'a')
}

/// Followed by a chunk's place in the ring.
pub fn journal(host: &str) -> Key<Vec<Sent>> {
    Key::table(b'j').name(host)
}

pub fn robots_of(host: &str) -> Key<RobotsCopy> {
    Key::table(b'r').name(host)
}

pub fn robots(host: &str, origin: &str) -> Key<RobotsCopy> {
    robots_of(host).name(origin)
}

/// The file itself, which only people read.
pub fn robots_file(host: &str, origin: &str) -> Key<Vec<u8>> {
    Key::table(b'R').name(host).name(origin)
}

pub fn queues() -> Key<Job> {
    Key::table(b'q')
}

pub fn lane(host: &str, lane: Lane) -> Key<Job> {
    queues().name(host).bytes([lane as u8])
}

pub fn queued(host: &str, job: &Job) -> Key<Job> {
    let rank = job.dated.micros().max(0) as u64;
    let task = postcard::to_stdvec(&job.task).map_or(0, digest);
    lane(host, job.lane()).number(if job.lane() == Lane::Pages { !rank } else { rank }).number(task)
}

pub fn timers() -> Key<Timer> {
    Key::table(b't')
}

pub fn timer(at: Time, timer: &Timer) -> Key<Timer> {
    timers().time(at).number(postcard::to_stdvec(timer).map_or(0, digest))
}

pub fn page(key: u64) -> Key<Page> {
    Key::table(b'g').number(key)
}

pub fn preview(key: u64) -> Key<Preview> {
    Key::table(b'v').number(key)
}

pub fn site_icon(origin: &str) -> Key<SiteIcon> {
    Key::table(b'i').name(origin)
}

pub fn icon(id: IconId) -> Key<IconUse> {
    Key::table(b'k').bytes(id.hash.to_be_bytes())
}

/// Followed by the digest of a child's URL.
pub fn children(source: SourceId) -> Key<Child> {
    Key::table(b'x').number(source.number)
}

/// Followed by a source's number: the indexes that have the child with this digest.
pub fn indexes_of(child: u64) -> Key<SourceId> {
    Key::table(b'X').number(child)
}

/// Followed by a bucket's number: the sorted digests of a sitemap's undated URLs, and of its children.
pub fn remembered(source: SourceId) -> Key<Vec<u64>> {
    Key::table(b'y').number(source.number)
}

pub fn subscription(token: u128) -> Key<Subscription> {
    Key::table(b'w').bytes(token.to_be_bytes())
}

/// For each hour of the stories' window, the `seq` up to which entries had been grouped.
pub fn bookmarks() -> Key<Vec<(Time, u64)>> {
    Key::table(b'n')
}

pub fn model_budget() -> Key<Budget> {
    Key::table(b'l')
}

pub fn stories() -> Key<StoryMark> {
    Key::table(b'z')
}

pub fn story(id: StoryId) -> Key<StoryMark> {
    stories().number(id.number)
}

pub fn story_of(entry: EntryId) -> Key<StoryId> {
    Key::table(b'e').number(entry.source).number(entry.number)
}
