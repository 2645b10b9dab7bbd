//! Where each field of an entry comes from.

use std::borrow::Cow;

use url::Url;

use super::element::{Date, Element, Name, Scope};
use super::{media, people};
use crate::limits::{CATEGORIES, ENCLOSURES, NAME_CHARS, URL_BYTES};
use crate::model::entry::EntryFields;
use crate::parse::document::{Repair, Repairs};
use crate::parse::html::wording_of;
use crate::parse::item::{Draft, Html};
use crate::time::Time;
use crate::{text, urls};

/// Returns `None` for an item that says nothing.
pub fn read(item: &Scope, repairs: &mut Repairs) -> Option<Draft> {
    let link = item.alternates().into_iter().next().map(|link| link.url);
    let url = item.address(&[Name::OriginalLink]).or(link).or_else(|| permalink(item));
    let mut enclosures = media::enclosures(item, ENCLOSURES);
    let mut categories = categories(item);
    if enclosures.len() > ENCLOSURES || categories.len() > CATEGORIES {
        repairs.insert(Repair::Limit);
        enclosures.truncate(ENCLOSURES);
        categories.truncate(CATEGORIES);
    }
    let published = date(item, &[Name::OtherPublished, Name::Published]);
    let updated = date(item, &[Name::OtherUpdated, Name::Updated]);
    if published.or(updated).is_none() && item.elements.iter().any(|element| element.date == Some(Date::Unreadable)) {
        repairs.insert(Repair::Date);
    }
    let summary = summary(item);
    let content = content(item, summary.as_deref());
    let content_element = content.as_ref().map(|(element, _)| *element);
    let mut html = Html {
        summary,
        base: base_of_html(item, content_element, url.as_ref()),
        page: url.as_ref().map(urls::page_key),
        content: content.map(|(_, html)| html.into_owned()),
        picture: media::picture(item, &enclosures),
    };
    let mut fields = EntryFields {
        guid: guid(item),
        title: item.title(),
        published,
        updated,
        language: content_element.and_then(|it| text::language(it.get("xml:lang")?)).or_else(|| item.language()),
        comments_url: comments(item).map(String::from),
        external_url: item.link("related").map(String::from),
        podcast: media::podcast(item),
        categories,
        enclosures,
        ..EntryFields::default()
    };
    fields.set_authors(people::authors(item, repairs));
    let has_text = html.summary.is_some() || html.content.is_some();
    let says_something = fields.title.is_some() || url.is_some() || has_text || !fields.enclosures.is_empty();
    if !has_text {
        fields.image = html.picture.take().map(|picture| picture.url);
    }
    says_something.then(|| Draft { fields, url, html: has_text.then_some(html) })
}

/// Of several, the last counts.
fn guid(item: &Scope) -> Option<String> {
    item.all(&[Name::OtherGuid, Name::Guid]).rev().find_map(|guid| text::line(guid.text(), URL_BYTES))
}

/// Of several dates that can be read, the last counts.
fn date(item: &Scope, names: &[Name]) -> Option<Time> {
    item.all(names).rev().find_map(|element| match element.date? {
        Date::At(time) => Some(time),
        Date::Unreadable => None,
    })
}

/// The fullest text of the item, unless that is its summary.
fn content<'s>(item: &'s Scope, summary: Option<&str>) -> Option<(&'s Element, Cow<'s, str>)> {
    let with_html = |element: &'s Element| Some((element, element.html()?));
    let usual = item.all(&[Name::Encoded, Name::Content]).find_map(with_html);
    let others = item.all(&[Name::FullText, Name::OtherDescription]).filter_map(with_html);
    let Some((length, other)) =
        others.map(|other| (wording_of(&other.1).len(), other)).max_by_key(|(length, _)| *length)
    else {
        return usual;
    };
    let usual_length = usual.as_ref().map(|(_, html)| &**html).or(summary).map_or(0, |html| wording_of(html).len());
    // Show notes often repeat the usual text without its markup, and so with their links spelled out.
    let is_fuller = match other.0.name {
        Name::FullText => length > usual_length,
        _ => length > usual_length + usual_length / 4,
    };
    if is_fuller { Some(other) } else { usual }
}

/// A guid that is the item's address.
fn permalink(item: &Scope) -> Option<Url> {
    item.all(&[Name::Guid, Name::OtherGuid]).find_map(|guid| {
        let is_link = match guid.get("isPermaLink") {
            Some(says) if !says.eq_ignore_ascii_case("true") => false,
            Some(_) if guid.text().starts_with('/') => true,
            _ => urls::has_web_scheme(guid.text()),
        };
        if is_link { urls::resolve(&item.base, guid.text()) } else { None }
    })
}

fn summary(item: &Scope) -> Option<String> {
    let names = [Name::Description, Name::Summary, Name::OtherDescription, Name::OtherSummary, Name::Subtitle];
    item.all(&names).find_map(Element::html).map(String::from)
}

/// Relative links count from `xml:base`, or else from the item's own page.
fn base_of_html(item: &Scope, content: Option<&Element>, page: Option<&Url>) -> Url {
    let inherited = || match page {
        Some(page) if !item.has_declared_base => urls::as_base(page),
        _ => urls::as_base(&item.base),
    };
    content.and_then(|content| item.base_of(content)).unwrap_or_else(inherited)
}

/// The page with the comments, and not their feed.
fn comments(item: &Scope) -> Option<Url> {
    let is_page = |link: &&Element| link.has_relation("replies") && link.type_mentions("html");
    let is_address = |comments: &&Element| comments.text().contains(['/', '#']);
    let mut elements = item.all(&[Name::Comments]).filter(is_address).chain(item.all(&[Name::Link]).filter(is_page));
    elements.find_map(|element| item.address_of(element))
}

/// The categories and then the keywords, without duplicates. It gives no more than one past the limit.
fn categories(item: &Scope) -> Vec<String> {
    let named = item.all(&[Name::Category]).map(|it| it.get("label").or(it.get("term")).unwrap_or(it.text()));
    let keywords = item.all(&[Name::Keywords]).flat_map(|keywords| keywords.text().split(','));
    let mut categories = Vec::new();
    for name in named.chain(keywords).filter_map(|name| text::line(name, NAME_CHARS)) {
        if categories.len() > CATEGORIES {
            break;
        }
        if !categories.contains(&name) {
            categories.push(name);
        }
    }
    categories
}
