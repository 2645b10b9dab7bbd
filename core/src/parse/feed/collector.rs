//! Making a feed's document of its head and its items, within the limit on their size.

use std::hash::{Hash, Hasher};

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64_with_seed};

use super::element::Scope;
use super::skipping::{self, Skippable};
use super::{channel, item, library, media, people};
use crate::limits::{ENTITY_EXPANSION_BYTES, FEED_GROWTH};
use crate::model::entry::EntryFields;
use crate::model::identity::{AsWritten, KnownItem};
use crate::model::records::Author;
use crate::parse::document::{Document, Repair, Repairs};
use crate::parse::item::{Draft, ParsedItem};
use crate::parse::provenance::{Provenance, READER_VERSION};
use crate::text;

/// What any item may take in memory, however short it is written.
const ITEM_BYTES: usize = 1500;

/// XML or JSON.
pub trait Format {
    /// Reads the elements that feed-rs drops, and appends the item to the `copy` of the document that feed-rs gets.
    fn read_item(&self, written: &str, head: &Scope, copy: &mut String, repairs: &mut Repairs)
    -> Result<Scope, String>;

    /// What an item's meaning depends on, besides its bytes and the head's fields. `None` lets no item be skipped.
    fn surroundings(&self) -> Option<impl Hash>;
}

/// A feed whose items have been found, and not yet read.
pub struct FeedOutline<'a> {
    pub format: String,
    pub head: Scope,
    pub items: Vec<&'a str>,
    /// What stands before and after the items in the copy for feed-rs.
    pub opening: String,
    pub closing: &'static str,
    pub repairs: Repairs,
}

/// What the items take from their feed.
#[derive(Hash)]
struct Inheritance {
    authors: Vec<Author>,
    language: Option<String>,
    explicit: Option<bool>,
}

struct Collector<'a, F> {
    format: &'a F,
    outline: &'a FeedOutline<'a>,
    from: Provenance<'a>,
    inheritance: Inheritance,
    /// Of each item's bytes and surroundings.
    digests: Vec<Option<u64>>,
}

enum Found<'k> {
    Skipped(&'k KnownItem),
    Read(Box<Draft>, Option<u64>),
}

pub fn read(format: &impl Format, outline: &FeedOutline, from: Provenance) -> Result<Document, String> {
    let head = &outline.head;
    let mut repairs = outline.repairs.clone();
    let inheritance = Inheritance {
        authors: people::authors(head, &mut repairs),
        language: head.language(),
        explicit: media::is_explicit(head),
    };
    let seed = format.surroundings().map(|surroundings| {
        let mut hasher = Xxh3Default::new();
        (READER_VERSION, from.zone, &head.base, head.has_declared_base, &inheritance, surroundings).hash(&mut hasher);
        hasher.finish()
    });
    let digests = outline.items.iter().map(|item| Some(xxh3_64_with_seed(item.as_bytes(), seed?))).collect();
    let collector = Collector { format, outline, from, inheritance, digests };

    let mut document = collector.collect(&Skippable::of((from.known_items)(outline.items.len())))?;
    if skipping::needs_reading(&document.items) {
        document = collector.collect(&Skippable::default())?;
    }
    skipping::exclude_those_that_share_keys(&mut document.items);
    document.distinguish_items();
    document.repairs.append(&mut repairs);
    Ok(document)
}

impl<F: Format> Collector<'_, F> {
    fn collect(&self, skippable: &Skippable) -> Result<Document, String> {
        let outline = self.outline;
        let mut copy = outline.opening.clone();
        let mut scopes = Vec::new();
        for (written, digest) in outline.items.iter().zip(&self.digests) {
            if skippable.get(*digest).is_none() {
                let mut repairs = Repairs::new();
                scopes.push((self.format.read_item(written, &outline.head, &mut copy, &mut repairs)?, repairs));
            }
        }
        copy.push_str(outline.closing);
        let mut feed = library::parse(&copy, self.from.zone)?;
        drop(copy);
        if feed.entries.len() != scopes.len() {
            return Err(format!("unable to parse it: feed-rs found {} of {} items", feed.entries.len(), scopes.len()));
        }

        let mut repairs = Repairs::new();
        let mut head = outline.head.clone();
        library::fill_head(&mut head, &mut feed, &mut repairs);
        let mut room = Room::of(outline);
        let mut read = scopes.into_iter().zip(feed.entries);
        let mut found = Vec::with_capacity(outline.items.len());
        for &digest in &self.digests {
            if let Some(known) = skippable.get(digest) {
                found.push(Found::Skipped(known));
                continue;
            }
            let Some(((mut scope, mut of_item), entry)) = read.next() else { break };
            library::fill(&mut scope, entry, &mut of_item);
            if let Some(draft) = item::read(&scope, &mut of_item) {
                room.take(draft.size() + self.inheritance.size_for(&draft.fields))?;
                // These two become warnings of the source, which must stay while the item is listed.
                let gives_warning = of_item.contains(&Repair::Limit) || of_item.contains(&Repair::Date);
                found.push(Found::Read(Box::new(draft), if gives_warning { None } else { digest }));
            }
            repairs.append(&mut of_item);
        }
        let document = channel::read(&head, self.from, outline.format.clone());
        Ok(Document { items: self.finish(found), repairs, ..document })
    }

    fn finish(&self, found: Vec<Found>) -> Vec<ParsedItem> {
        let has_one_author = found.len() > 1 && found.iter().all(|item| item.author() == found[0].author());
        let finish = |item: Found| {
            let author = item.author();
            match item {
                Found::Skipped(known) => ParsedItem::skipped(known),
                Found::Read(mut draft, digest) => {
                    let is_author_the_feeds = has_one_author || draft.fields.authors.is_empty();
                    self.inheritance.pass_to(&mut draft.fields);
                    ParsedItem::new(*draft, is_author_the_feeds, digest.map(|digest| AsWritten { digest, author }))
                }
            }
        };
        found.into_iter().map(finish).collect()
    }
}

impl Found<'_> {
    /// A digest of the authors that the item itself names.
    fn author(&self) -> u32 {
        match self {
            Self::Skipped(known) => known.as_written.author,
            Self::Read(draft, _) => draft.fields.author.as_ref().map_or(0, text::digest) as u32,
        }
    }
}

impl Inheritance {
    fn pass_to(&self, fields: &mut EntryFields) {
        if fields.authors.is_empty() {
            fields.set_authors(self.authors.clone());
        }
        if fields.language.is_none() {
            fields.language.clone_from(&self.language);
        }
        if self.explicit.is_some() && fields.enclosures.iter().any(|file| !file.is_image()) {
            let podcast = fields.podcast.get_or_insert_default();
            podcast.explicit = podcast.explicit.or(self.explicit);
        }
    }

    /// By about how many bytes an item grows when it inherits.
    fn size_for(&self, fields: &EntryFields) -> usize {
        if !fields.authors.is_empty() {
            return 0;
        }
        let size = |author: &Author| 2 * author.name.len() + author.url.as_ref().map_or(0, String::len);
        self.authors.iter().map(size).sum()
    }
}

/// The bytes that the items may still come to.
struct Room(usize);

impl Room {
    fn of(outline: &FeedOutline) -> Self {
        let length: usize = outline.items.iter().map(|item| item.len()).sum();
        Self(FEED_GROWTH * length + 2 * ENTITY_EXPANSION_BYTES)
    }

    fn take(&mut self, item_bytes: usize) -> Result<(), String> {
        let left = (self.0 + ITEM_BYTES).checked_sub(item_bytes);
        self.0 = left.ok_or("its links or entities make it many times its size")?;
        Ok(())
    }
}
