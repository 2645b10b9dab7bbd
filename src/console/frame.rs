//! What stands round every page of the console.

use actix_web::http::StatusCode;
use actix_web::{HttpResponse, ResponseError};
use kibar_actors::Result;
use maud::{Markup, html};

use super::visit::Visit;
use super::widgets::sentence;
use crate::api::problem::Problem;
use crate::web::layout::{self, Media};

/// What a page says after an action has led to it. A link can choose among these, but put no words of its own there.
const NOTICES: [(&str, &str); 10] = [
    ("added", "The source is subscribed."),
    ("refresh", "It will be polled as soon as its host allows."),
    ("edit", "The changes are saved."),
    ("pause", "The source is paused."),
    ("resume", "The source is resumed."),
    ("removed", "The source and its entries are removed."),
    (
        "kept",
        "Its subscriptions have ended. It stays while other sources are held in its favour, or its publisher prefers it.",
    ),
    ("reset", "The host's pause and slowdown are lifted."),
    ("clear", "The site's requests are cleared."),
    ("undo", "The article may be stored again."),
];

#[derive(Default)]
pub struct Page {
    /// The list in the navigation that it belongs to.
    pub section: &'static str,
    pub title: String,
    pub body: Markup,
    pub status: StatusCode,
    pub media: Media,
    /// Where the browser is sent instead.
    pub redirect: Option<String>,
}

impl Page {
    pub fn new(section: &'static str, title: impl Into<String>, body: Markup) -> Self {
        Self { section, title: title.into(), body, ..Self::default() }
    }

    pub fn redirect(link: String) -> Self {
        Self { redirect: Some(link), ..Self::default() }
    }

    pub fn problem(status: StatusCode, detail: &str) -> Self {
        let title = if status == StatusCode::NOT_FOUND { "Not found" } else { "That did not work" };
        let body = html! {
            p.card.bad role="alert" { (sentence(detail)) }
            p.faint { "Your browser's Back button keeps what you have typed." }
        };
        Self { status, ..Self::new("none", title, body) }
    }
}

pub fn respond(visit: &Visit, page: Result<Page>) -> HttpResponse {
    let page = page.unwrap_or_else(|error| {
        let problem = Problem::from(error);
        Page::problem(problem.status_code(), &problem.detail)
    });
    if let Some(link) = page.redirect {
        return HttpResponse::SeeOther().insert_header(("Location", link)).finish();
    }
    let notice = NOTICES.iter().find(|(name, _)| visit.get("done") == Some(name));
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        (header(visit, page.section))
        main #main {
            h1 { (page.title) }
            @if let Some((_, notice)) = notice { p.card.good role="status" { (notice) } }
            (page.body)
        }
    };
    layout::respond(page.status, layout::document(&format!("{} · Kibar", page.title), "en", body), page.media)
}

fn header(visit: &Visit, section: &str) -> Markup {
    let has_stories = visit.engine.config().stories.enabled;
    let sections = [
        ("", "Overview"),
        ("sources", "Sources"),
        ("hosts", "Hosts"),
        ("entries", "Entries"),
        ("stories", "Stories"),
        ("publishers", "Publishers"),
    ];
    html! {
        header.top {
            b.brand { "Kibar" }
            nav {
                @for (page, label) in sections {
                    @if page != "stories" || has_stories {
                        a href=(visit.link(page, &[])) aria-current=[(page == section).then_some("page")] { (label) }
                    }
                }
            }
            (visit.filter("search", html! {
                input type="search" name="q" value=[visit.get("q")] placeholder="Id, host, URL or words" aria-label="Search";
            }))
            @if visit.may_act() { (visit.button("Sign out", "sign-out", &[])) } @else { a href=(visit.sign_in_link()) { "Sign in to act" } }
        }
    }
}
