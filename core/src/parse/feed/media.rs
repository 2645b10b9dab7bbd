//! An item's files: its enclosures, its picture, and what it says as an episode of a podcast.

use std::cmp::Reverse;

use serde_json::Number;

use super::element::{Element, Name, Scope};
use crate::limits::{NAME_CHARS, URL_BYTES};
use crate::model::records::{Enclosure, Podcast};
use crate::parse::html::Picture;
use crate::{text, urls};

/// Enclosures first, then Media RSS with one file of each group. It gives no more than one past `most`.
pub fn enclosures(item: &Scope, most: usize) -> Vec<Enclosure> {
    let is_enclosure = |element: &&Element| {
        element.name == Name::Enclosure || element.name == Name::Link && element.has_relation("enclosure")
    };
    let media = item.all(&[Name::MediaContent]).filter(|element| stands_for_its_group(item, element));
    let mut files = Vec::<Enclosure>::new();
    for file in item.elements.iter().filter(is_enclosure).chain(media).filter_map(|element| enclosure(item, element)) {
        if let Some(known) = files.iter_mut().find(|known| known.url == file.url) {
            known.media_type = known.media_type.take().or(file.media_type);
            known.bytes = known.bytes.or(file.bytes);
            known.seconds = known.seconds.or(file.seconds);
        } else if files.len() <= most {
            files.push(file);
        }
    }
    if let Some(played) = files.iter_mut().find(|file| !file.is_image()) {
        played.seconds = played.seconds.or_else(|| seconds(item.text(Name::Duration)?));
    }
    files
}

/// A group offers one thing in several forms, of which its default counts, or else its first.
fn stands_for_its_group(item: &Scope, element: &Element) -> bool {
    let members = || item.all(&[Name::MediaContent]).filter(|it| it.group == element.group && it.get("url").is_some());
    let chosen = || members().find(|member| member.get("isDefault") == Some("true")).or_else(|| members().next());
    element.group.is_none() || chosen().is_some_and(|chosen| std::ptr::eq(chosen, element))
}

fn enclosure(item: &Scope, element: &Element) -> Option<Enclosure> {
    let written = element.get("url").or(element.get("href"));
    if element.type_mentions("shockwave-flash") || written.is_some_and(urls::is_named_like_a_flash_player) {
        return None;
    }
    let magnet = written.filter(|url| url.starts_with("magnet:?")).and_then(|url| text::line(url, URL_BYTES));
    let length = element.get("length").or(element.get("fileSize"));
    Some(Enclosure {
        url: magnet.or_else(|| item.address_of(element).map(String::from))?,
        media_type: element.get("type").and_then(|kind| text::line(kind, NAME_CHARS)),
        bytes: length
            .and_then(|length| length.parse::<f64>().ok())
            .map(|bytes| bytes as u64)
            .filter(|bytes| *bytes > 0),
        seconds: element.get("duration").and_then(seconds),
    })
}

/// Reads `725`, `12:05` or `1:12:05.5`.
fn seconds(text: &str) -> Option<u64> {
    let add = |sum: u64, part: &str| sum.checked_mul(60)?.checked_add(part.trim().split('.').next()?.parse().ok()?);
    text.split(':').try_fold(0, add).filter(|seconds| *seconds > 0)
}

/// The best real picture that the item names outside its HTML. It is a thumbnail only if there is no other.
pub fn picture(item: &Scope, enclosures: &[Enclosure]) -> Option<Picture> {
    let named = |element: &Element| {
        let width = element.get("width").and_then(|width| width.parse().ok()).filter(|width| *width > 0);
        Some(Picture { url: item.address_of(element)?.into(), width })
    };
    let mut media: Vec<(u32, Picture)> = Vec::new();
    for element in item.all(&[Name::MediaContent, Name::MediaThumbnail]).filter(|element| is_image(element)) {
        // A full image of unknown width is taken to be larger than a thumbnail.
        let likely_width = if element.name == Name::MediaContent { 1000 } else { 200 };
        media.extend(named(element).map(|picture| (picture.width.unwrap_or(likely_width), picture)));
    }
    media.sort_by_key(|(width, _)| Reverse(*width));
    let is_media = |file: &&Enclosure| media.iter().any(|(_, picture)| picture.url == file.url);
    let enclosed = enclosures.iter().filter(|file| file.is_image() && !is_media(file));
    let candidates = (media.iter().map(|(_, picture)| picture.clone()))
        .chain(enclosed.map(|file| Picture { url: file.url.clone(), width: None }))
        .chain(item.all(&[Name::CoverArt, Name::Image]).filter_map(named))
        .filter(Picture::is_real);
    candidates.min_by_key(Picture::is_thumbnail)
}

fn is_image(media: &Element) -> bool {
    let kinds = [media.get("medium"), media.get("type")];
    let says_image = match kinds {
        [None, None] => media.get("url").is_some_and(urls::is_named_like_a_picture),
        _ => kinds.iter().flatten().all(|kind| kind.to_ascii_lowercase().starts_with("image")),
    };
    media.name == Name::MediaThumbnail || says_image && media.get("duration").is_none()
}

/// Returns `None` if the item says nothing as an episode.
pub fn podcast(item: &Scope) -> Option<Podcast> {
    let podcast = Podcast {
        season: item.all(&[Name::Season]).find_map(|element| element.text().parse().ok()),
        episode: item.all(&[Name::Episode]).find_map(|element| episode_number(element.text())),
        explicit: is_explicit(item),
        transcript_url: item.address(&[Name::Transcript]).map(String::from),
        chapters_url: item.address(&[Name::Chapters]).map(String::from),
    };
    (podcast != Podcast::default()).then_some(podcast)
}

/// A whole number stays an integer. A bonus episode may be numbered like `100.5`.
fn episode_number(text: &str) -> Option<Number> {
    let number = text.parse::<f64>().ok().filter(|number| (0.0..=f64::from(u32::MAX)).contains(number))?;
    if number.fract() == 0.0 { Some(Number::from(number as u32)) } else { Number::from_f64(number) }
}

pub fn is_explicit(scope: &Scope) -> Option<bool> {
    match scope.text(Name::Explicit)?.to_ascii_lowercase().as_str() {
        "true" | "yes" | "explicit" => Some(true),
        "false" | "no" | "clean" => Some(false),
        _ => None,
    }
}
