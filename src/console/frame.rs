//! What stands round every page of the console.

use actix_web::http::StatusCode;
use actix_web::http::header::REFRESH;
use actix_web::{HttpResponse, ResponseError};
use kibar_actors::{Error, Result};
use maud::{Markup, html};

use super::sessions::Note;
use super::visit::Visit;
use super::wording::sentence;
use crate::api::problem::Problem;
use crate::web::layout::{self, Media};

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
    /// Whether it is to be passed on, and so has no navigation.
    pub stands_alone: bool,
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
        };
        Self { status, ..Self::new("none", title, body) }
    }
}

pub fn respond(visit: &Visit, page: Result<Page>) -> HttpResponse {
    let is_indexing = matches!(page, Err(Error::Indexing { .. }));
    let page = page.unwrap_or_else(page_of_error);
    if let Some(link) = page.redirect {
        return see_other(link);
    }
    let body = html! {
        @if !page.stands_alone {
            a.skip href="#main" { "Skip to the content" }
            (header(visit, page.section))
        }
        main #main {
            h1 { (page.title) }
            @match &visit.note {
                Some(Note::Done(result)) => div role="status" { (result) },
                Some(Note::Mistaken(_, mistake)) => p.card.bad role="alert" { "Nothing was done. " (sentence(&mistake.message)) },
                Some(Note::Question(..)) | None => {}
            }
            (page.body)
        }
    };
    let mut response =
        layout::respond(page.status, layout::document(&format!("{} · Kibar", page.title), "en", body), page.media);
    if is_indexing {
        response.headers_mut().insert(REFRESH, 2.into());
    }
    response
}

/// It says no more than `/healthz` does, and so needs no sign-in.
pub fn without_database(problem: &Error) -> HttpResponse {
    let body = html! { main.narrow { h1 { "This needs attention" } p.card.bad role="alert" { (sentence(&problem.to_string())) } } };
    layout::respond(StatusCode::SERVICE_UNAVAILABLE, layout::document("No database · Kibar", "en", body), Media::Inline)
}

pub fn see_other(link: String) -> HttpResponse {
    HttpResponse::SeeOther().insert_header(("Location", link)).finish()
}

fn page_of_error(error: Error) -> Page {
    if let Error::Indexing { percent } = error {
        let body = html! {
            p role="status" { (sentence(&error.to_string())) " This page goes on by itself." }
            progress max="100" value=(percent) {}
        };
        return Page { status: StatusCode::SERVICE_UNAVAILABLE, ..Page::new("none", "One moment", body) };
    }
    let problem = Problem::from(error);
    Page::problem(problem.status_code(), &problem.detail)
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
            @if !visit.may_act() { a href=(visit.sign_in_link()) { "Sign in to act" } }
            @if let Some(signed_in) = visit.access.signed_in() {
                small.faint { (signed_in.caller.name) " (" (signed_in.caller.role) ")" }
                (visit.post(&[("action", "sign-out")], html! { button { "Sign out" } }))
            }
        }
    }
}
