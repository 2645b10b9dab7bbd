//! Gathering a feed's items into its document, within the limits on their number and their size.

use std::collections::BTreeSet;

use url::Url;

use super::element::Scope;
use super::{channel, item, media, people};
use crate::config::Zone;
use crate::limits::{ENTITY_EXPANSION_BYTES, FEED_GROWTH, ITEMS};
use crate::parse::document::{Document, Repair};
use crate::parse::item::{Draft, ParsedItem};

/// What any item may take in memory, however short it is written.
const ITEM_BYTES: usize = 1500;

pub struct Collector {
    zone: Zone,
    drafts: Vec<Draft>,
    /// How many items it has been given. One that comes to nothing has cost its time too.
    count: usize,
    repairs: BTreeSet<Repair>,
    /// The bytes that the items may still come to.
    room: usize,
}

impl Collector {
    /// For a document of so many bytes.
    pub fn new(length: usize, zone: Zone) -> Self {
        Self {
            zone,
            drafts: Vec::new(),
            count: 0,
            repairs: BTreeSet::new(),
            room: FEED_GROWTH * length + 2 * ENTITY_EXPANSION_BYTES,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.drafts.is_empty()
    }

    pub fn add(&mut self, item: &Scope) -> Result<(), String> {
        self.count += 1;
        if self.count > ITEMS {
            return Err(format!("it has more than {ITEMS} items"));
        }
        let Some(draft) = item::read(item, self.zone, &mut self.repairs)? else { return Ok(()) };
        self.room += ITEM_BYTES;
        self.take_room(draft.size())?;
        self.drafts.push(draft);
        Ok(())
    }

    fn take_room(&mut self, bytes: usize) -> Result<(), String> {
        self.room = self.room.checked_sub(bytes).ok_or("its links or entities make it many times its size")?;
        Ok(())
    }

    /// The feed's own elements may come after its items, so only now do the items inherit from them.
    pub fn finish(
        mut self,
        feed: &Scope,
        url: &Url,
        format: String,
        mut repairs: BTreeSet<Repair>,
    ) -> Result<Document, String> {
        let mut document = channel::read(feed, url, format, self.zone)?;
        let authors = people::authors(feed, &mut repairs);
        let explicit = media::is_explicit(feed);
        let drafts = std::mem::take(&mut self.drafts);
        let has_one_author = drafts.len() > 1 && drafts.iter().all(|it| it.fields.author == drafts[0].fields.author);
        for mut draft in drafts {
            let size_before = draft.size();
            let fields = &mut draft.fields;
            let is_author_the_feeds = has_one_author || fields.authors.is_empty();
            if fields.authors.is_empty() {
                fields.set_authors(authors.clone());
            }
            if fields.language.is_none() {
                fields.language.clone_from(&document.language);
            }
            if explicit.is_some() && fields.enclosures.iter().any(|file| !file.is_image()) {
                let podcast = fields.podcast.get_or_insert_default();
                podcast.explicit = podcast.explicit.or(explicit);
            }
            self.take_room(draft.size() - size_before)?;
            document.items.push(ParsedItem::new(draft, is_author_the_feeds));
        }
        repairs.append(&mut self.repairs);
        document.repairs = repairs;
        document.distinguish_items();
        Ok(document)
    }
}
