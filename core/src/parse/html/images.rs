//! Images: where one really is, and whether it is a picture, an ornament or a tracker.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use super::style;
use crate::parse::markup::{Tag, unescape};
use crate::urls;

/// More candidates than this in one `srcset` are left out.
const SRCSET_CANDIDATES: usize = 16;
/// Parts of the addresses of known counters.
const COUNTERS: [&str; 16] = [
    "feedburner.com/~r/",
    "feedproxy.google.com/~r/",
    "feedblitz.com/~/i/",
    "stats.wordpress.com/",
    "pixel.wp.com/",
    "doubleclick.net/",
    "medium.com/_/stat",
    "google-analytics.com/",
    "googleusercontent.com/tracker/",
    "scorecardresearch.com/",
    "quantserve.com/",
    ".met.vgwort.de/",
    "feedsportal.com/c/",
    "/pixel.gif",
    "/spacer.gif",
    "/blank.gif",
];
/// Parts of the addresses of images that are shown, but say nothing about their entry.
const ORNAMENTS: [&str; 13] = [
    "/emoji/",
    "twemoji",
    "/smilies/",
    "/emoticons/",
    "feedburner.com/~",
    "feedblitz.com/",
    "/pixel.",
    "/pixel?",
    "/spacer.",
    "/1x1.",
    "/avatar/",
    "/avatars/",
    "//avatars.",
];
/// An image no wider or no higher than this is a button or an icon.
const ORNAMENT_PIXELS: u32 = 32;
/// A narrower image is a thumbnail.
const FULL_WIDTH: u32 = 200;

/// An image that could stand for its entry.
#[derive(Clone, Debug, PartialEq, Hash)]
pub struct Picture {
    pub url: String,
    pub width: Option<u32>,
}

impl Picture {
    /// Whether it is known to be narrower than [`FULL_WIDTH`].
    pub fn is_thumbnail(&self) -> bool {
        self.missing_width() > 0
    }

    /// By how many pixels it is too narrow, which is zero unless it is a thumbnail.
    pub fn missing_width(&self) -> u32 {
        self.width.map_or(0, |width| FULL_WIDTH.saturating_sub(width))
    }

    /// Whether it is no tracker, ornament, sound or video, by its address and width.
    pub fn is_real(&self) -> bool {
        let url = self.url.to_ascii_lowercase();
        self.width.is_none_or(|width| width > ORNAMENT_PIXELS)
            && !COUNTERS.iter().chain(&ORNAMENTS).any(|part| url.contains(part))
            && !urls::is_named_like_sound_or_video(&url)
    }
}

pub struct Candidate<'a> {
    pub url: &'a str,
    /// Like `800w` or `2x`, or empty.
    descriptor: &'a str,
}

/// Splits a `srcset` as HTML does, in which a URL may hold commas.
pub fn srcset_candidates(mut rest: &str) -> impl Iterator<Item = Candidate<'_>> {
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == ',');
        let (url, after) = rest.split_at(rest.find(|c: char| c.is_ascii_whitespace()).unwrap_or(rest.len()));
        let descriptor = if url.ends_with(',') { "" } else { after.split(',').next()? };
        rest = &after[descriptor.len()..];
        (!url.is_empty()).then(|| Candidate { url: url.trim_end_matches(','), descriptor: descriptor.trim() })
    })
}

/// A tag's `srcset` with absolute URLs.
#[derive(Default)]
pub struct SourceSet {
    pub attribute: String,
    pub largest: Option<String>,
}

impl SourceSet {
    pub fn of(tag: &Tag, base: &Url) -> Self {
        let mut set = Self::default();
        let Some(written) = first_of(tag, &["data-srcset", "data-lazy-srcset", "srcset"], |_| true) else { return set };
        let mut largest_size = 0.0;
        for Candidate { url, descriptor } in srcset_candidates(&written).take(SRCSET_CANDIDATES) {
            let size = if descriptor.is_empty() { Ok(1.0) } else { descriptor.trim_end_matches(['w', 'x']).parse() };
            let Some((url, size)) = urls::absolute(base, url).zip(size.ok()) else { continue };
            if is_tracker([None, None], &url) {
                continue;
            }
            let separator = if set.attribute.is_empty() { "" } else { ", " };
            set.attribute.extend([separator, &url, if descriptor.is_empty() { "" } else { " " }, descriptor]);
            if size > largest_size {
                largest_size = size;
                set.largest = Some(url.into_owned());
            }
        }
        set
    }
}

/// The value of the first of these attributes that the tag has and that `is_wanted`.
fn first_of<'a>(tag: &Tag<'a>, names: &[&str], is_wanted: fn(&str) -> bool) -> Option<Cow<'a, str>> {
    let rank = |key: &str| names.iter().position(|name| key.eq_ignore_ascii_case(name));
    let values = tag.attributes().filter_map(|(key, value)| Some((rank(key)?, value.trim())));
    values.filter(|(_, value)| !value.is_empty() && is_wanted(value)).min().map(|(_, value)| unescape(value))
}

/// The address of an image or a frame. One that loads lazily has it in another attribute than `src`.
pub fn address<'a>(tag: &Tag<'a>) -> Option<Cow<'a, str>> {
    first_of(tag, &["data-src", "data-lazy-src", "data-original", "src"], |value| !value.starts_with("data:"))
}

pub fn is_raster_data(url: &str) -> bool {
    let kind = url.strip_prefix("data:image/").and_then(|rest| rest.split_once(";base64,"));
    kind.is_some_and(|(kind, _)| matches!(kind, "png" | "gif" | "jpeg" | "jpg" | "webp" | "avif" | "bmp"))
}

/// An image's `data:` URL, if that is a raster image of more than one pixel.
pub fn inline_data(tag: &Tag) -> Option<String> {
    let url = tag.get("src").filter(|url| is_raster_data(url))?.replace(|c: char| c.is_ascii_whitespace(), "");
    let bytes = BASE64_STANDARD.decode(url.split_once(',')?.1).unwrap_or_default();
    let is_pixel = imagesize::blob_size(&bytes).is_ok_and(|size| size.width <= 1 && size.height <= 1);
    (!is_pixel).then_some(url)
}

/// Width and height, where the tag gives them in pixels.
pub fn size(tag: &Tag) -> [Option<u32>; 2] {
    let style = tag.get("style").unwrap_or_default();
    let pixels = |value: &str| value.trim().trim_end_matches("px").parse().ok();
    ["width", "height"].map(|name| style::property(&style, name).and_then(pixels).or_else(|| pixels(&tag.get(name)?)))
}

/// Whether an image or a frame is there only to count its readers.
pub fn is_tracker(size: [Option<u32>; 2], url: &str) -> bool {
    let is_pixel = matches!(size, [Some(0..=1), Some(0..=1) | None] | [None, Some(0..=1)]);
    is_pixel || !url.starts_with("data:") && COUNTERS.iter().any(|part| url.contains(part))
}

/// Returns the image as a picture of its entry, unless it is an ornament.
pub fn picture(tag: &Tag, url: &str, [width, height]: [Option<u32>; 2]) -> Option<Picture> {
    let class = tag.get("class").unwrap_or_default();
    let is_ornament = ["emoji", "smiley", "avatar"].iter().any(|word| class.contains(word))
        || height.is_some_and(|height| height <= ORNAMENT_PIXELS);
    let url = Url::parse(url).ok().filter(|url| url.scheme() != "data")?;
    let picture = Picture { url: url.into(), width };
    if is_ornament || !picture.is_real() {
        return None;
    }
    Some(picture)
}
