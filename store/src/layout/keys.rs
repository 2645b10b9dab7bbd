//! Every key of the store. There is one tree, and a key's first byte says what it holds.

use std::collections::BTreeMap;

use kibar_core::model::ids::{EntryId, IconId, SourceId, StoryId, SubscriptionId};
use kibar_core::model::job::{Job, Lane};
use kibar_core::model::journal::{DayTotals, Sent};
use kibar_core::model::records::Subscription;
use kibar_core::model::whereabouts::Area;
use kibar_core::politeness::host::HostState;
use kibar_core::politeness::platform::Platform;
use kibar_core::politeness::publisher::Publishers;
use kibar_core::politeness::robots::RobotsCopy;
use kibar_core::sources::address::SourceAddress;
use kibar_core::sources::icon::StoredIcon;
use kibar_core::sources::sitemap::Child;
use kibar_core::sources::source::{Schedule, Source};
use kibar_core::sources::websub::HubSubscription;
use kibar_core::state::numbering::Numbering;
use kibar_core::state::rows::{
    ArticlePage, Bookmark, CachedPreview, HostOrigin, Minute, QueuePlace, RunState, SiteIcon, StoredStory, Timer,
    TimerId,
};
use kibar_core::stories::budget::Budget;
use kibar_core::text::digest;
use kibar_core::time::Time;
use kibar_core::webhook::Delivered;
use serde_bytes::ByteBuf;

use super::key::Key;
use super::rows::{Block, Chunk, DeletionRange, Meta, OpenPage, WithSeq};

/// Whether a key is in a table that a poll without news writes: those of sources, hosts, platforms and journals.
pub fn is_routine(key: &[u8]) -> bool {
    matches!(key.first(), Some(b's' | b'P' | b'h' | b'a' | b'Y' | b'G' | b'J' | b'H' | b'j' | b'r' | b'R'))
}

/// Whether a key is that of a source's own row, which is the one routine row that holds a `seq`.
pub fn is_of_source(key: &[u8]) -> bool {
    key.first() == Some(&b's')
}

pub fn meta() -> Key<Meta> {
    Key::table(b'm')
}

pub fn run() -> Key<RunState> {
    Key::table(b'M')
}

pub fn numbering() -> Key<Numbering> {
    Key::table(b'N')
}

pub fn publishers() -> Key<Publishers> {
    Key::table(b'p')
}

/// Followed by the last `seq` that a block was written with.
pub fn blocks() -> Key<Block> {
    Key::table(b'c')
}

/// Followed by the time of the deletions and their first `seq`.
pub fn deletions() -> Key<DeletionRange> {
    Key::table(b'D')
}

pub fn source(id: &SourceId) -> Key<WithSeq<Source>> {
    Key::table(b's').number(id.number)
}

pub fn schedule(id: &SourceId) -> Key<Schedule> {
    Key::table(b'P').number(id.number)
}

/// The addresses at a name and its subdomains. Names are written backwards, so that those lie together.
pub fn addresses_within(name: &str) -> Key<SourceId> {
    name.rsplit('.').fold(Key::table(b'u'), Key::name)
}

pub fn address(address: &SourceAddress) -> Key<SourceId> {
    addresses_within(&address.host).name("").then(address.digest)
}

/// Followed by a subscription's number.
pub fn subscriptions(source: SourceId) -> Key<WithSeq<Subscription>> {
    Key::table(b'S').number(source.number)
}

pub fn subscription(id: &SubscriptionId) -> Key<WithSeq<Subscription>> {
    subscriptions(id.source_id()).number(id.number)
}

/// Followed by a source's number. A ref may hold any character, so its length comes first.
pub fn subscriptions_by(reference: &str) -> Key<SubscriptionId> {
    Key::table(b'U').then((reference.len() as u16).to_be_bytes()).then(reference)
}

pub fn subscriber((reference, source): &(String, SourceId)) -> Key<SubscriptionId> {
    subscriptions_by(reference).number(source.number)
}

pub fn webhook() -> Key<Delivered> {
    Key::table(b'W')
}

pub fn minutes() -> Key<Vec<Minute>> {
    Key::table(b'C')
}

pub fn troubled_source(id: SourceId) -> Key<SourceId> {
    Key::table(b'b').number(id.number)
}

/// Followed by a source's number: those that are held and name `original` in `same_as`.
pub fn duplicates(original: SourceId) -> Key<SourceId> {
    Key::table(b'd').number(original.number)
}

/// Followed by a chunk's number.
pub fn chunks(source: SourceId) -> Key<Chunk> {
    Key::table(b'f').number(source.number)
}

/// Followed by the number of each indexed chunk in which an entry has this identifying digest.
pub fn chunks_with_key(source: SourceId, digest: u64) -> Key<()> {
    Key::table(b'F').number(source.number).number(digest)
}

/// Followed by the number of each indexed chunk in which this document lists an entry.
pub fn chunks_listed_in(source: SourceId, document: u64) -> Key<()> {
    Key::table(b'L').number(source.number).number(document)
}

/// Followed by the earliest time from which an unlisted entry of a chunk is kept, the source's number and the chunk's.
pub fn chunks_with_unlisted() -> Key<()> {
    Key::table(b'o')
}

/// Followed by the source's number and the chunk's, for each chunk with an entry in this area.
pub fn chunks_in(area: Area) -> Key<()> {
    Key::table(b'A').number(area.0.into())
}

pub fn children(index: SourceId) -> Key<Child> {
    Key::table(b'x').number(index.number)
}

pub fn child((index, child): &(SourceId, u64)) -> Key<Child> {
    children(*index).number(*child)
}

/// Followed by a source's number: the indexes that have the child with this key.
pub fn indexes_with_child(child: u64) -> Key<SourceId> {
    Key::table(b'X').number(child)
}

pub fn remembered((source, bucket): &(SourceId, u64)) -> Key<Vec<u64>> {
    Key::table(b'y').number(source.number).number(*bucket)
}

pub fn hub_subscription(token: &u128) -> Key<HubSubscription> {
    Key::table(b'w').then(token.to_be_bytes())
}

pub fn page(key: &u64) -> Key<ArticlePage> {
    Key::table(b'g').number(*key)
}

pub fn preview(key: &u64) -> Key<CachedPreview> {
    Key::table(b'v').number(*key)
}

pub fn site_icon(origin: &str) -> Key<SiteIcon> {
    Key::table(b'i').name(origin)
}

pub fn icon(id: &IconId) -> Key<WithSeq<StoredIcon>> {
    Key::table(b'I').then(id.hash.to_be_bytes())
}

pub fn icon_holders(id: &IconId) -> Key<u64> {
    Key::table(b'k').then(id.hash.to_be_bytes())
}

pub fn host(name: &str) -> Key<HostState> {
    Key::table(b'h').name(name)
}

pub fn platform(name: &str) -> Key<Platform> {
    Key::table(b'G').name(name)
}

pub fn troubled_platforms() -> Key<BTreeMap<String, Time>> {
    Key::table(b'K')
}

pub fn host_days(name: &str) -> Key<Vec<DayTotals>> {
    Key::table(b'Y').name(name)
}

/// Until when a host is, or was, paused or slowed.
pub fn troubled_host(name: &str) -> Key<Time> {
    Key::table(b'a').name(name)
}

pub fn runs(host: &str) -> Key<Sent> {
    Key::table(b'J').name(host)
}

pub fn run_of(host: &str, url: &str) -> Key<Sent> {
    runs(host).number(digest(url))
}

pub fn open_page(host: &str) -> Key<OpenPage> {
    Key::table(b'H').name(host)
}

/// Followed by a page's place in the ring.
pub fn journal(host: &str) -> Key<Vec<Sent>> {
    Key::table(b'j').name(host)
}

pub fn robots_of(host: &str) -> Key<RobotsCopy> {
    Key::table(b'r').name(host)
}

pub fn robots(at: &HostOrigin) -> Key<RobotsCopy> {
    robots_of(&at.host).name(&at.origin)
}

pub fn robots_files_of(host: &str) -> Key<ByteBuf> {
    Key::table(b'R').name(host)
}

pub fn robots_file(at: &HostOrigin) -> Key<ByteBuf> {
    robots_files_of(&at.host).name(&at.origin)
}

pub fn queues() -> Key<Job> {
    Key::table(b'q')
}

pub fn lane(host: &str, lane: Lane) -> Key<Job> {
    queues().name(host).name(lane.stored_name())
}

pub fn queued(place: &QueuePlace) -> Key<Job> {
    lane(&place.host, place.lane).number(place.rank).number(place.task)
}

pub fn timers() -> Key<Timer> {
    Key::table(b't')
}

pub fn timer(id: &TimerId) -> Key<Timer> {
    timers().time(id.at).number(id.digest)
}

pub fn story(id: &StoryId) -> Key<WithSeq<StoredStory>> {
    Key::table(b'z').number(id.number)
}

pub fn story_of(entry: &EntryId) -> Key<StoryId> {
    Key::table(b'e').number(entry.source).number(entry.number)
}

pub fn detached(entry: &EntryId) -> Key<()> {
    Key::table(b'E').number(entry.source).number(entry.number)
}

pub fn bookmarks() -> Key<Vec<Bookmark>> {
    Key::table(b'n')
}

pub fn model_budget() -> Key<Budget> {
    Key::table(b'l')
}
