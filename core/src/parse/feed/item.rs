//! Where each field of an entry comes from.

use std::collections::BTreeSet;

use url::Url;

use super::core_model::Core;
use super::element::{Element, Name, Scope};
use super::{media, people};
use crate::config::Zone;
use crate::limits::{CATEGORIES, ENCLOSURES, NAME_CHARS};
use crate::model::entry::EntryFields;
use crate::parse::document::Repair;
use crate::parse::item::{Draft, Html};
use crate::{text, urls};

/// Returns `None` for an item that says nothing.
pub fn read(item: &Scope, zone: Zone, repairs: &mut BTreeSet<Repair>) -> Result<Option<Draft>, String> {
    let core = Core::of(item, zone)?;
    let link = core.links.into_iter().next().map(|link| link.url);
    let url = item.address(&[Name::OriginalLink]).or(link).or_else(|| permalink(item));
    let mut enclosures = media::enclosures(item, ENCLOSURES);
    let mut categories = categories(item, core.categories);
    if enclosures.len() > ENCLOSURES || categories.len() > CATEGORIES {
        repairs.insert(Repair::Limit);
        enclosures.truncate(ENCLOSURES);
        categories.truncate(CATEGORIES);
    }
    if core.has_unreadable_date && core.published.or(core.updated).is_none() {
        repairs.insert(Repair::Date);
    }
    let content = item.all(&[Name::Encoded, Name::Content]).find_map(|element| Some((element, element.html()?)));
    let content_element = content.as_ref().map(|(element, _)| *element);
    let mut html = Html {
        summary: summary(item),
        base: base_of_html(item, content_element, url.as_ref()),
        page: url.as_ref().map(urls::page_key),
        content: content.map(|(_, html)| html.into_owned()),
        picture: media::picture(item, &enclosures),
    };
    let mut fields = EntryFields {
        guid: core.guid,
        title: core.title,
        published: core.published,
        updated: core.updated,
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
    Ok(says_something.then(|| Draft { fields, url, html: has_text.then_some(html) }))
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
fn categories(item: &Scope, named: Vec<String>) -> Vec<String> {
    let keywords = item.all(&[Name::Keywords]).flat_map(|keywords| keywords.text().split(','));
    let mut categories = Vec::new();
    for name in named.into_iter().chain(keywords.filter_map(|word| text::line(word, NAME_CHARS))) {
        if categories.len() > CATEGORIES {
            break;
        }
        if !categories.contains(&name) {
            categories.push(name);
        }
    }
    categories
}
