//! The last word on an entry's content, which ammonia has. It trusts nothing that was done before it.

use std::borrow::Cow;
use std::sync::LazyLock;

use ammonia::{Builder, UrlRelative};

use super::anchors::ID_PREFIX;
use super::elements::{COMMON_ATTRIBUTES, ELEMENTS};
use super::images::{is_raster_data, srcset_candidates};
use crate::urls;

/// For the `rel` that ammonia gives a few links.
const ROOM_TO_GROW: usize = 128;

/// The schemes of links that open an app. None of them runs or embeds anything.
const APP_SCHEMES: [&str; 20] = [
    "mailto", "magnet", "tel", "sms", "callto", "sip", "geo", "webcal", "xmpp", "matrix", "irc", "ircs", "tg",
    "whatsapp", "spotify", "podcast", "itpc", "gemini", "gopher", "ftp",
];

static SANITISER: LazyLock<Builder<'static>> = LazyLock::new(|| {
    let mut builder = Builder::empty();
    builder
        .tags(ELEMENTS.iter().map(|element| element.name).collect())
        .tag_attributes(ELEMENTS.iter().map(|it| (it.name, it.attributes.iter().copied().collect())).collect())
        .generic_attributes(COMMON_ATTRIBUTES.into())
        .url_schemes(["http", "https", "data"].into_iter().chain(APP_SCHEMES).collect())
        .url_relative(UrlRelative::Custom(Box::new(only_fragments)))
        .attribute_filter(|element, attribute, value| is_safe(element, attribute, value).then_some(value.into()));
    builder
});

pub fn opens_an_app(link: &str) -> bool {
    link.split_once(':').is_some_and(|(scheme, _)| APP_SCHEMES.iter().any(|known| scheme.eq_ignore_ascii_case(known)))
}

fn only_fragments(link: &str) -> Option<Cow<'_, str>> {
    link.starts_with('#').then_some(link.into())
}

/// The checks that ammonia's lists of names and schemes cannot express.
fn is_safe(element: &str, attribute: &str, value: &str) -> bool {
    let is_web = urls::has_web_scheme;
    match attribute {
        "href" => is_web(value) || value.starts_with('#') || opens_an_app(value),
        "src" => is_web(value) || element == "img" && is_raster_data(value),
        "poster" => is_web(value),
        "srcset" => srcset_candidates(value).all(|candidate| is_web(candidate.url)),
        "id" => value.starts_with(ID_PREFIX),
        "class" => value.starts_with("language-") && !value.contains(char::is_whitespace),
        "data-embed" => matches!(value, "iframe" | "embed" | "object"),
        _ => true,
    }
}

/// Returns the fragment without anything that could run or load a frame.
pub fn sanitise(html: &str) -> String {
    let mut clean = Vec::with_capacity(html.len() + ROOM_TO_GROW);
    SANITISER.clean(html).write_to(&mut clean).expect("memory can be written to");
    String::from_utf8(clean).expect("ammonia writes UTF-8")
}
