//! What a feed says about itself.

use std::time::Duration;

use url::Url;

use super::element::{Alternate, Element, Name, Scope};
use crate::config::Zone;
use crate::limits::{SUMMARY_CHARS, TOMBSTONES, URL_BYTES};
use crate::model::records::SourceKind;
use crate::model::tombstone::Tombstone;
use crate::parse::document::Document;
use crate::parse::provenance::Provenance;
use crate::parse::{dates, html};
use crate::politeness::cadence::Hints;
use crate::time::{DAY, HOUR, MINUTE};
use crate::{text, urls};

/// The document, as yet without items.
pub fn read(feed: &Scope, from: Provenance, format: String) -> Document {
    let topic = feed.link("self");
    let tombstones = feed.all(&[Name::Tombstone]).filter_map(|element| tombstone(element, from.zone));
    Document {
        title: feed.title(),
        description: description(feed),
        language: feed.language(),
        site_url: site_url(&feed.alternates(), &urls::as_base(from.url), topic.as_ref()),
        icon: feed.address(&[Name::Icon, Name::Image]),
        image: feed.address(&[Name::CoverArt, Name::Image, Name::MediaThumbnail]),
        hub: feed.link("hub"),
        topic,
        new_address: feed.address(&[Name::NewAddress]).map(urls::bare),
        hints: hints(feed),
        tombstones: tombstones.take(TOMBSTONES).collect(),
        ..Document::new(SourceKind::Feed, format)
    }
}

fn description(feed: &Scope) -> Option<String> {
    let names = [Name::Description, Name::OtherDescription, Name::Subtitle, Name::Summary, Name::OtherSummary];
    feed.all(&names).find_map(|element| text::line(&html::text_of(&element.html()?, &feed.base), SUMMARY_CHARS))
}

/// A web page. Where the feed links only to feeds, it is the home page of the first one's site.
fn site_url(links: &[Alternate], own: &Url, topic: Option<&Url>) -> Option<Url> {
    let is_page = |link: &&Alternate| {
        let is_this_feed =
            [Some(own), topic].into_iter().flatten().any(|it| urls::page_key(it) == urls::page_key(&link.url));
        // Many feeds name their home page as their own address.
        link.is_page && (urls::is_home_page(&link.url) || !is_this_feed && !urls::is_named_like_a_feed(&link.url))
    };
    match links.iter().find(is_page) {
        Some(page) => Some(urls::bare(page.url.clone())),
        None => Some(urls::on_origin(&links.first()?.url, "/")),
    }
}

fn hints(feed: &Scope) -> Hints {
    let number = |name| feed.text(name).and_then(|text| text.parse::<u32>().ok());
    let period = match feed.text(Name::UpdatePeriod).unwrap_or_default().to_ascii_lowercase().as_str() {
        "hourly" => HOUR,
        "daily" => DAY,
        "weekly" => 7 * DAY,
        "monthly" => 30 * DAY,
        "yearly" => 365 * DAY,
        _ => Duration::ZERO,
    };
    let between_updates = period / number(Name::UpdateFrequency).unwrap_or(1).max(1);
    let skipped = feed.all(&[Name::SkipHour]).filter_map(|hour| hour.text().parse::<u8>().ok());
    Hints {
        wait: between_updates.max(MINUTE * number(Name::TimeToLive).unwrap_or(0)),
        skip_hours: skipped.fold(0, |hours, hour| hours | 1 << (hour % 24)),
    }
}

fn tombstone(element: &Element, zone: Zone) -> Option<Tombstone> {
    let guid = text::digest(text::line(element.get("ref")?, URL_BYTES)?);
    Some(Tombstone { guid, when: dates::parse(element.get("when")?, zone)? })
}
