//! What a tag's attributes say about whether it is shown.

use crate::parse::markup::Tag;

/// The value of a property in a `style` attribute.
pub fn property<'a>(style: &'a str, name: &str) -> Option<&'a str> {
    let mut declarations = style.split(';').filter_map(|declaration| declaration.split_once(':'));
    let (_, value) = declarations.rfind(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
    Some(value.split('!').next().unwrap_or(value).trim())
}

pub fn is_marked_hidden(tag: &Tag) -> bool {
    tag.attributes().any(|(name, value)| {
        let has = |key, wanted: &str| property(value, key).is_some_and(|value| value.eq_ignore_ascii_case(wanted));
        name.eq_ignore_ascii_case("hidden")
            || name.eq_ignore_ascii_case("style") && (has("display", "none") || has("visibility", "hidden"))
            // KaTeX writes each formula twice, and this copy is unreadable without its style sheet.
            || name == "class" && value == "katex-html"
    })
}
