//! The console: pages in which an operator looks at the node and acts on it. They are made on the server, have no
//! scripts, and load nothing from elsewhere.

mod access;
mod actions;
mod charts;
mod entries;
mod form;
mod frame;
mod hosts;
mod inputs;
mod overview;
mod publishers;
mod search;
mod sessions;
mod sign_in;
mod site;
mod source;
mod sources;
mod stories;
mod visit;
mod widgets;
mod wording;

use access::Access;
pub use access::read_only_key;
use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Payload, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse};
use form::Form;
use frame::Page;
pub use frame::without_database;
use kibar_actors::{Engine, Error, Result};
pub use sessions::Sessions;
use visit::{FOLDER, Visit};

use crate::api::audit::{self, Change};
use crate::api::bodies::Bodies;
use crate::api::tokens::Tokens;

pub fn has_path(path: &str) -> bool {
    path == "/" || path.starts_with(FOLDER)
}

pub fn routes(config: &mut ServiceConfig) {
    config.route("/", web::get().to(show));
    config.route("/console/sign-in", web::post().to(sign_in::sign_in));
    config.route("/console/act", web::post().to(act));
    config.route("/console/{page:.*}", web::get().to(show));
}

async fn show(
    request: HttpRequest,
    engine: Data<Engine>,
    tokens: Data<Tokens>,
    sessions: Data<Sessions>,
) -> HttpResponse {
    let name = request.path().strip_prefix(FOLDER).unwrap_or_default();
    if name == "sign-in" {
        return sign_in::ask(&request);
    }
    let Some(access) = Access::of(&request, &tokens, &sessions) else { return sign_in::ask(&request) };
    let visit = Visit::new(engine, access, &sessions, &request);
    frame::respond(&visit, page(&visit, name, &tokens).await)
}

async fn page(visit: &Visit, name: &str, tokens: &Tokens) -> Result<Page> {
    match name {
        "" => overview::overview(visit, tokens).await,
        "search" => search::results(visit).await,
        "sources" => sources::list(visit).await,
        "source" => source::one(visit, visit.text("id")).await,
        "add" => Ok(sources::add_forms(visit)),
        "hosts" => hosts::list(visit).await,
        "host" => hosts::one(visit, visit.text("name")).await,
        "site" => site::one(visit, visit.text("name")).await,
        "entries" => entries::list(visit).await,
        "entry" => entries::one(visit, visit.text("id")),
        "stories" => stories::list(visit).await,
        "story" => stories::one(visit, visit.text("id")),
        "publishers" => publishers::list(visit),
        "confirm" => actions::question(visit),
        _ => Err(Error::NotFound("there is no such page".into())),
    }
}

async fn act(
    request: HttpRequest,
    body: Payload,
    bodies: Data<Bodies>,
    engine: Data<Engine>,
    tokens: Data<Tokens>,
    sessions: Data<Sessions>,
) -> HttpResponse {
    let Some(Access::SignedIn(signed_in)) = Access::of(&request, &tokens, &sessions) else {
        return sign_in::ask(&request);
    };
    let visit = Visit::new(engine, Access::SignedIn(signed_in.clone()), &sessions, &request);
    let forbid = |why| frame::respond(&visit, Ok(Page::problem(StatusCode::FORBIDDEN, why)));
    let form = match Form::read(&request, body, &bodies).await {
        Ok(form) => form,
        Err(error) => return frame::respond(&visit, Err(error)),
    };
    if !signed_in.is_own_form(&request, form.text("form-token")) {
        return forbid("This form is not from your sign-in. Open its page again.");
    }
    if form.text("action") == "sign-out" {
        return sign_in::sign_out(&request, &sessions, &signed_in.session);
    }
    if !signed_in.may_act() {
        return forbid("Only a token with the role admin may act.");
    }
    let change = Change { reference: None, source: form.get("source"), url: form.get("url"), host: form.get("host") };
    audit::record(&signed_in.caller.name, &format!("{FOLDER}{}", form.text("action")), &change);
    let (link, note) = actions::act(&visit, &form).await;
    let separator = if link.contains('?') { '&' } else { '?' };
    frame::see_other(format!("{link}{separator}note={}", sessions.leave_note(&signed_in.session, note)))
}
