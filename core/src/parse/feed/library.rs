//! Having feed-rs read the id, title, dates, categories, summary and content of a document's items.

use std::panic::{AssertUnwindSafe, catch_unwind};

use chrono::DateTime;
use feed_rs::model::{Entry, Feed};
use feed_rs::parser::Builder;

use super::element::{Date, Field, Scope};
use crate::config::Zone;
use crate::parse::dates;
use crate::parse::document::Repairs;
use crate::time::Time;

/// Stands for a date that cannot be read, in place of which feed-rs would put the item's other date. No real date is
/// read as this one.
const UNREADABLE: i64 = 0;

/// feed-rs knows few spellings of dates, its made-up ids change with the headline, and ammonia sanitises later.
pub fn parse(document: &str, zone: Zone) -> Result<Feed, String> {
    let date = move |text: &str| DateTime::from_timestamp(dates::parse(text, zone).map_or(UNREADABLE, Time::secs), 0);
    let builder = Builder::new().timestamp_parser(date).id_generator(|_, _, _| String::new());
    // A parser must not be used again after an error.
    let parser = builder.sanitize_content(false).build();
    let parsed = catch_unwind(AssertUnwindSafe(|| parser.parse(document.as_bytes())));
    parsed.map_err(|_| "unable to parse it: feed-rs gave up")?.map_err(|error| error.to_string())
}

/// Puts what feed-rs has read about the feed itself into the elements that were left to it.
pub fn fill_head(head: &mut Scope, feed: &mut Feed, repairs: &mut Repairs) {
    let entry = Entry { title: feed.title.take(), summary: feed.description.take(), ..Entry::default() };
    fill(head, entry, repairs);
}

/// Puts what feed-rs has read of an item into the elements that were left to it.
pub fn fill(item: &mut Scope, mut entry: Entry, repairs: &mut Repairs) {
    let mut categories = entry.categories.into_iter();
    let date = |moment: Option<DateTime<_>>| match moment?.timestamp() {
        UNREADABLE => Some(Date::Unreadable),
        seconds => Some(Date::At(Time::from_secs(seconds))),
    };
    for element in &mut item.elements {
        let text = match element.left_to_library {
            None => continue,
            Some(Field::Published) => {
                element.date = date(entry.published);
                continue;
            }
            Some(Field::Updated) => {
                element.date = date(entry.updated);
                continue;
            }
            Some(Field::Id) => Some(std::mem::take(&mut entry.id)),
            Some(Field::Title) => entry.title.take().map(|title| title.content),
            Some(Field::Summary) => entry.summary.take().map(|summary| summary.content),
            Some(Field::Content) => entry.content.take().and_then(|content| content.body),
            Some(Field::Category) => {
                element.attributes.clear();
                categories.next().map(|it| it.label.filter(|label| !label.trim().is_empty()).unwrap_or(it.term))
            }
        };
        element.set_text(text.unwrap_or_default(), repairs);
    }
}
