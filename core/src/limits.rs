//! Every bound on input. `docs/limits.md` says what happens past each.

pub(crate) const URL_BYTES: usize = 4096;
pub(crate) const BASE_BYTES: usize = 512;
/// How many times its own size a feed may become, beyond two megabytes, when its links and entities are spelled out.
pub(crate) const FEED_GROWTH: usize = 6;
pub(crate) const REDIRECTS: u8 = 5;
/// How many URLs that redirect to a source still find it.
pub(crate) const FORMER_URLS: usize = 20;
pub const HEAD_BYTES: usize = 64 * 1024;
pub(crate) const HEADERS: usize = 512;
pub(crate) const VALIDATOR_BYTES: usize = 1024;

pub const ROBOTS_BYTES: usize = 500 * 1024;
pub(crate) const ROBOTS_SITEMAPS: usize = 50;
pub const PAGE_BYTES: usize = 1_000_000;
/// How far a page is read under `head_only`, if its head says nothing.
pub(crate) const HEADLESS_PAGE_BYTES: usize = 128 * 1024;
/// How far a page is read for its article.
pub const ARTICLE_PAGE_BYTES: usize = 5_000_000;
pub(crate) const ARTICLE_PAGE_ELEMENTS: usize = 20_000;
pub(crate) const PAGE_TAGS: usize = 1000;
pub(crate) const LINKED_DATA_BLOCKS: usize = 16;
pub const OFFERS: usize = 200;
pub const ICON_BYTES: usize = 512 * 1024;
pub const SITEMAP_BYTES: usize = 50 * 1024 * 1024;
pub(crate) const SITEMAP_URLS: usize = 50_000;
/// How many indexes may stand above a sitemap.
pub(crate) const INDEX_DEPTH: u8 = 3;
pub const REMEMBERED_URLS: usize = 1_000_000;

pub(crate) const ITEMS: usize = 50_000;
pub const NEW_ENTRIES: usize = 1000;
pub(crate) const TOMBSTONES: usize = 200;
pub(crate) const ENTITIES: usize = 64;
pub(crate) const ENTITY_EXPANSION_BYTES: usize = 1_000_000;
pub(crate) const TAG_NAME_BYTES: usize = 128;
pub(crate) const ATTRIBUTES: usize = 64;
pub(crate) const NESTING: usize = 64;
pub(crate) const CONTENT_BYTES: usize = 1_000_000;
/// How many times its own size an entry's HTML may become when it is sanitised, beyond the slack.
pub(crate) const CONTENT_GROWTH: usize = 4;
pub(crate) const CONTENT_SLACK_BYTES: usize = 8192;
pub const TITLE_CHARS: usize = 1000;
pub const SUMMARY_CHARS: usize = 1000;
pub const SHORT_SUMMARY_CHARS: usize = 300;
pub const NAME_CHARS: usize = 200;
pub const CATEGORIES: usize = 50;
pub(crate) const FIELDS: usize = 400;
/// How many faults of XML are mended in one item.
pub(crate) const FAULTS: usize = 200_000;
pub(crate) const AUTHORS: usize = 20;
pub(crate) const ENCLOSURES: usize = 20;

pub(crate) const STORY_ENTRIES: usize = 1000;

pub const LIST_BYTES: u64 = 500_000_000;
pub(crate) const LIST_SOURCES: usize = 10_000_000;
/// The cells of a table, for each source that its list may have.
pub(crate) const CELLS_PER_SOURCE: usize = 200;
pub(crate) const COLUMNS: usize = 1024;
pub const UPLOADED_SOURCES: usize = 10_000;
pub const REJECTED_LINES_SHOWN: usize = 1000;
pub const API_BODY_BYTES: usize = 16_000_000;
pub const API_PAGE: usize = 10_000;
/// A page of entries ends when their texts come to this.
pub const API_PAGE_BYTES: usize = 4_000_000;
/// How much of an entry's content a search looks at.
pub const SEARCHED_BYTES: usize = 200_000;
pub const SEARCHED_WORDS: usize = 32;
