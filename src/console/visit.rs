//! One request for a page: who asks, what for, and the links and forms that lead on from it.

use actix_web::HttpRequest;
use actix_web::web::Data;
use kibar_actors::views::Paged;
use kibar_actors::{Engine, EntryFilter, Error, PrivateEntries, Result};
use kibar_core::model::records::Entry;
use maud::{Markup, html};
use url::form_urlencoded;

use super::access::Access;
use super::form::{Form, Mistake};
use super::inputs::Inputs;
use super::sessions::{Note, Sessions};

/// All pages but the overview are in it.
pub const FOLDER: &str = "/console/";
/// How many rows a list shows at a time.
pub const ROWS: usize = 50;
/// A search looks at this many rows and then offers to go on, so that its page comes quickly from any store.
pub const MOST_SCANNED: usize = 50_000;

pub struct Visit {
    pub engine: Data<Engine>,
    pub access: Access,
    /// What the form that has led here has left.
    pub note: Option<Note>,
    page: String,
    query: Vec<(String, String)>,
}

/// For a link that a form has brought, which must not lead to another site.
pub fn own_page_or_overview(link: &str) -> &str {
    if link.starts_with(FOLDER) && link.bytes().all(|byte| byte.is_ascii_graphic()) { link } else { "/" }
}

fn path(page: &str) -> String {
    if page.is_empty() { "/".into() } else { format!("{FOLDER}{page}") }
}

fn address<'a>(page: &str, query: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    if query.is_empty() { path(page) } else { format!("{}?{query}", path(page)) }
}

impl Visit {
    pub fn new(engine: Data<Engine>, access: Access, sessions: &Sessions, request: &HttpRequest) -> Self {
        let mut query = Vec::from_iter(form_urlencoded::parse(request.query_string().as_bytes()).into_owned());
        let name = query.iter().find(|(name, _)| name == "note").map(|(_, name)| name);
        let note = access.signed_in().zip(name).and_then(|(signed_in, name)| sessions.note(&signed_in.session, name));
        query.retain(|(name, _)| name != "key" && name != "note");
        let page = request.path().strip_prefix(FOLDER).unwrap_or_default().to_owned();
        Self { engine, access, note, page, query }
    }

    /// A parameter, unless it is missing or blank.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.query
            .iter()
            .find(|(given, _)| given == name)
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    }

    pub fn text(&self, name: &str) -> &str {
        self.get(name).unwrap_or_default()
    }

    pub fn owned(&self, name: &str) -> Option<String> {
        self.get(name).map(String::from)
    }

    fn key(&self) -> Option<&str> {
        match &self.access {
            Access::Link { key } => Some(key),
            Access::SignedIn(_) => None,
        }
    }

    pub fn link(&self, page: &str, query: &[(&str, &str)]) -> String {
        address(page, self.key().map(|key| ("key", key)).into_iter().chain(query.iter().copied()))
    }

    /// The link to a record's page.
    pub fn link_to(&self, page: &str, id: impl ToString) -> String {
        self.link(page, &[("id", &id.to_string())])
    }

    fn query_without(&self, left_out: &str) -> impl Iterator<Item = (&str, &str)> {
        let kept = self.query.iter().filter(move |(name, _)| name != left_out);
        kept.map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// This page with one parameter set, or taken away.
    pub fn link_with(&self, name: &str, value: Option<&str>) -> String {
        self.link(&self.page, &Vec::from_iter(self.query_without(name).chain(value.map(|value| (name, value)))))
    }

    /// The sign-in, which comes back to this page.
    pub fn sign_in_link(&self) -> String {
        address("sign-in", [("next", self.own_address().as_str())].into_iter())
    }

    fn own_address(&self) -> String {
        address(&self.page, self.query_without(""))
    }

    /// A form that leads to a page.
    pub fn filter(&self, page: &str, fields: Markup) -> Markup {
        html! {
            form.row action=(path(page)) role="search" {
                @if let Some(key) = self.key() { input type="hidden" name="key" value=(key); }
                (fields)
            }
        }
    }

    /// Whoever may only look is shown no private entry.
    pub async fn entries(&self, filter: EntryFilter, after: Option<String>, limit: usize) -> Result<Paged<Entry>> {
        let private = if self.may_act() { filter.private } else { PrivateEntries::Hidden };
        self.engine.reads.entries(EntryFilter { private, ..filter }, after, limit).await
    }

    /// As [`Self::entries`], for one.
    pub fn entry(&self, id: &str) -> Result<Entry> {
        let entry = self.engine.reads.entry(id)?;
        if !self.may_act() && self.engine.reads.source_record(entry.source)?.private {
            return Err(Error::NotFound("there is no such entry".into()));
        }
        Ok(entry)
    }

    pub fn may_act(&self) -> bool {
        self.access.signed_in().is_some_and(|signed_in| signed_in.may_act())
    }

    fn mistake_in(&self, action: &str) -> Option<(&Form, &Mistake)> {
        match &self.note {
            Some(Note::Mistaken(form, mistake)) if form.text("action") == action => Some((form, mistake)),
            _ => None,
        }
    }

    /// A form with just these fields, for whoever has signed in.
    pub fn post(&self, hidden: &[(&str, &str)], fields: Markup) -> Markup {
        let Some(signed_in) = self.access.signed_in() else { return html! {} };
        let has_file = hidden.contains(&("action", "import"));
        html! {
            form.stack method="post" action="/console/act" enctype=[has_file.then_some("multipart/form-data")] {
                input type="hidden" name="form-token" value=(signed_in.form_token());
                @for (name, value) in hidden { input type="hidden" name=(name) value=(value); }
                (fields)
            }
        }
    }

    /// A form that acts, and comes back to this page if it has a mistake. Whoever may only look gets none.
    pub fn form<'a>(
        &'a self,
        action: &str,
        hidden: &[(&str, &str)],
        fields: impl FnOnce(Inputs<'a>) -> Markup,
    ) -> Markup {
        if !self.may_act() {
            return html! {};
        }
        let from = self.own_address();
        let hidden = [&[("action", action), ("from", &from)], hidden].concat();
        self.post(&hidden, fields(Inputs { sent: self.mistake_in(action) }))
    }

    /// A form that is folded away until it is wanted, or has a mistake.
    pub fn folded_form<'a>(
        &'a self,
        title: &str,
        action: &str,
        hidden: &[(&str, &str)],
        fields: impl FnOnce(Inputs<'a>) -> Markup,
    ) -> Markup {
        html! {
            @if self.may_act() {
                details.card open[self.mistake_in(action).is_some()] { summary { (title) } (self.form(action, hidden, fields)) }
            }
        }
    }

    pub fn button(&self, label: &str, action: &str, hidden: &[(&str, &str)]) -> Markup {
        self.form(action, hidden, |_| html! { button { (label) } })
    }
}
