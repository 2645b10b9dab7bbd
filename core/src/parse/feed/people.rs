//! Who wrote an item, or a feed.

use std::borrow::Cow;

use super::element::{Element, Name, Scope};
use crate::limits::{AUTHORS, NAME_CHARS};
use crate::model::records::Author;
use crate::parse::document::{Repair, Repairs};
use crate::parse::html;
use crate::parse::markup::unescape;
use crate::{text, urls};

/// The people of the first kind of element that names any.
pub fn authors(scope: &Scope, repairs: &mut Repairs) -> Vec<Author> {
    let named_by = |name: Name| {
        let mut authors = Vec::<Author>::new();
        let names = [name];
        let is_writer = |person: &&Element| name != Name::Person || has_writers_role(person);
        for author in scope.all(&names).filter(is_writer).filter_map(|element| author(scope, element)) {
            if authors.len() <= AUTHORS && authors.iter().all(|known| known.name != author.name) {
                authors.push(author);
            }
        }
        authors
    };
    let kinds = [Name::Author, Name::SourceAuthor, Name::OtherAuthor, Name::Person];
    let mut authors = kinds.into_iter().map(named_by).find(|it| !it.is_empty()).unwrap_or_default();
    if authors.len() > AUTHORS {
        repairs.insert(Repair::Limit);
        authors.truncate(AUTHORS);
    }
    authors
}

/// A podcast also credits its guests and its crew. A person without a role is its host.
fn has_writers_role(person: &Element) -> bool {
    const ROLES: [&str; 8] =
        ["host", "co-host", "guest host", "author", "writer", "reporter", "narrator", "storyteller"];
    person.get("role").is_none_or(|role| ROLES.iter().any(|known| role.eq_ignore_ascii_case(known)))
}

fn author(scope: &Scope, element: &Element) -> Option<Author> {
    let name: Cow<str> = match element.child_text("name") {
        Some(name) if html::looks_like_html(name) => html::text_of(name, &scope.base).into(),
        Some(name) => unescape(name),
        None if html::looks_like_html(&element.text) => html::text_of(&element.text, &scope.base).into(),
        None if element.has_tags => return None,
        None => unescape(&element.text),
    };
    let url = element.get("href").or(element.child_text("uri")).or(element.child_text("url"));
    let url = url.and_then(|url| urls::resolve(&scope.base, url));
    Some(Author { name: without_address(&name)?, url: url.map(String::from) })
}

/// A name without the e-mail address that RSS wraps around it.
fn without_address(text: &str) -> Option<String> {
    let is_address =
        |word: &str| word.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'));
    let text = text::line(text, NAME_CHARS)?;
    if !text.split(' ').any(is_address) {
        return Some(text);
    }
    let words = text.split([' ', '<', '>', '(', ')', '[', ']', '（', '）']);
    let name = Vec::from_iter(words.filter(|word| !word.is_empty() && !is_address(word))).join(" ");
    text::line(name.trim_matches([' ', '"', ',', '-']), NAME_CHARS)
}
