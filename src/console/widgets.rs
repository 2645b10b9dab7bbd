//! The small parts that pages are made of.

use std::fmt::Display;

use kibar_actors::{Error, Result};
use kibar_core::urls;
use maud::{Markup, Render, html};

use super::visit::Visit;
use super::wording::sentence;

pub fn card(name: &str, value: impl Render) -> Markup {
    html! { .card { span.faint { (name) } b { (value) } } }
}

/// On a narrow screen each row becomes a block, whose cells show their columns' names.
pub fn table<T, const N: usize>(columns: [&str; N], rows: &[T], cells: impl Fn(&T) -> [Markup; N]) -> Markup {
    html! {
        @if rows.is_empty() { p.faint { "None." } } @else {
            .table { table {
                thead { tr { @for column in columns { th scope="col" { (column) } } } }
                tbody { @for row in rows { tr { @for (column, cell) in columns.iter().zip(cells(row)) { td data-column=(column) { (cell) } } } } }
            } }
        }
    }
}

/// Names with their values, without the blank ones.
pub fn facts<const N: usize>(facts: [(&str, Markup); N]) -> Markup {
    html! { dl.card { @for (name, value) in facts { @if !value.0.is_empty() { dt { (name) } dd { (value) } } } } }
}

pub fn optional(value: &Option<impl Display>) -> Markup {
    html! { @if let Some(value) = value { (value) } }
}

/// A link to another site. Anything but a web address stays text.
pub fn outside_link(url: &Option<String>) -> Markup {
    html! {
        @match url {
            Some(url) if url.starts_with("http://") || url.starts_with("https://") => a.long href=(url) rel="noreferrer" { (url) },
            other => (optional(other)),
        }
    }
}

/// Both spellings of an international name are shown, since one can be made to look like another site's.
pub fn host_title(name: &str) -> String {
    let (wildcard, site) = name.strip_prefix("*.").map_or(("", name), |site| ("*.", site));
    urls::in_unicode(site).map_or(name.into(), |unicode| format!("{wildcard}{unicode} ({name})"))
}

pub fn host_link(visit: &Visit, name: &str) -> Markup {
    html! { a.long href=(visit.link("host", &[("name", name)])) { (host_title(name)) } }
}

/// To a site with all its subdomains.
pub fn site_link(visit: &Visit, name: &str) -> Markup {
    html! { a.long href=(visit.link("site", &[("name", name)])) { (host_title(name)) } }
}

/// The links between the pages of a list. A page that is not full can still have a next, if a search has stopped early.
pub fn pager(visit: &Visit, next: &Option<String>, is_full: bool) -> Markup {
    html! {
        nav.pager aria-label="Pages" {
            @if visit.get("after").is_some() { a href=(visit.link_with("after", None)) { "First page" } }
            @if let Some(next) = next {
                a rel="next" href=(visit.link_with("after", Some(next))) { @if is_full { "Next page" } @else { "Not all has been searched yet. Go on" } }
            }
        }
    }
}

/// Under a part of a list: the link to all of it, if there is more.
pub fn more(link: String, label: &str, next: &Option<String>) -> Markup {
    html! { @if next.is_some() { p { a href=(link) { (label) } } } }
}

pub fn field(label: &str, name: &str, value: &str) -> Markup {
    html! { label { (label) input name=(name) value=(value); } }
}

pub fn checkbox(label: &str, name: &str, is_checked: bool) -> Markup {
    html! { label.check { input type="checkbox" name=(name) value="yes" checked[is_checked]; (label) } }
}

/// A list under its filters. A filter that makes no sense is told of in its place, so that the form keeps what was typed.
pub fn listing<T>(found: Result<T>, show: impl FnOnce(T) -> Markup) -> Result<Markup> {
    match found {
        Err(Error::Invalid(why) | Error::NotFound(why)) => Ok(html! { p.card.bad role="alert" { (sentence(&why)) } }),
        other => other.map(show),
    }
}

/// A filter with a few values, each given with its words.
pub fn choice(label: &str, name: &str, chosen: &str, options: &[(&str, &str)]) -> Markup {
    html! { label { (label) select name=(name) { @for (value, words) in options { option value=(value) selected[*value == chosen] { (words) } } } } }
}
