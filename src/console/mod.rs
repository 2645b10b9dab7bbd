//! The console: pages in which an operator looks at the node and acts on it. They are made on the server, have no
//! scripts, and load nothing from elsewhere.

mod access;
mod actions;
mod charts;
mod entries;
mod form;
mod frame;
mod hosts;
mod overview;
mod publishers;
mod search;
mod sign_in;
mod source;
mod sources;
mod stories;
mod visit;
mod widgets;

use access::Access;
pub use access::read_only_key;
use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Payload, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse};
use form::Form;
use frame::Page;
use kibar_actors::{Engine, Error, Result};
use visit::Visit;

use crate::api::audit::{self, Change};
use crate::api::bodies::Bodies;
use crate::api::tokens::Tokens;

const FOLDER: &str = "/console/";

pub fn has_path(path: &str) -> bool {
    path == "/" || path.starts_with(FOLDER)
}

pub fn routes(config: &mut ServiceConfig) {
    config.route("/", web::get().to(show));
    config.route("/console/sign-in", web::post().to(sign_in::sign_in));
    config.route("/console/act", web::post().to(act));
    config.route("/console/{page:.*}", web::get().to(show));
}

async fn show(request: HttpRequest, engine: Data<Engine>, tokens: Data<Tokens>) -> HttpResponse {
    let name = request.path().strip_prefix(FOLDER).unwrap_or_default();
    if name == "sign-in" {
        return sign_in::ask(&request);
    }
    let Some(access) = Access::of(&request, &tokens) else { return sign_in::ask(&request) };
    let visit = Visit::new(engine, access, &request);
    frame::respond(&visit, page(&visit, name).await)
}

async fn page(visit: &Visit, name: &str) -> Result<Page> {
    match name {
        // The links of the first release.
        "" if visit.get("host").is_some() => hosts::one(visit, visit.text("host")).await,
        "" if visit.get("q").is_some() => search::results(visit).await,
        "" if visit.get("view") == Some("stories") => stories::list(visit).await,

        "" => overview::overview(visit).await,
        "search" => search::results(visit).await,
        "sources" => sources::list(visit).await,
        "source" => source::one(visit, visit.text("id")).await,
        "add" => Ok(sources::add_forms(visit)),
        "hosts" => hosts::list(visit).await,
        "host" => hosts::one(visit, visit.text("name")).await,
        "entries" => entries::list(visit).await,
        "entry" => entries::one(visit, visit.text("id")),
        "stories" => stories::list(visit).await,
        "story" => stories::one(visit, visit.text("id")),
        "publishers" => publishers::list(visit),
        _ => Err(Error::NotFound("there is no such page".into())),
    }
}

async fn act(
    request: HttpRequest,
    body: Payload,
    bodies: Data<Bodies>,
    engine: Data<Engine>,
    tokens: Data<Tokens>,
) -> HttpResponse {
    let Some(access) = Access::of(&request, &tokens) else { return sign_in::ask(&request) };
    let Access::Operator { token_name, .. } = access.clone() else { return sign_in::ask(&request) };
    let visit = Visit::new(engine, access, &request);
    let form = match Form::read(&request, body, &bodies).await {
        Ok(form) => form,
        Err(error) => return frame::respond(&visit, Err(error)),
    };
    if !visit.access.is_own_form(&request, form.text("form-token")) {
        let page = Page::problem(StatusCode::FORBIDDEN, "This form is not from your sign-in. Open its page again.");
        return frame::respond(&visit, Ok(page));
    }
    if form.text("action") == "sign-out" {
        return sign_in::sign_out(&request);
    }
    let change = Change { reference: None, source: form.get("source"), url: form.get("url"), host: form.get("host") };
    audit::record(&token_name, &format!("{FOLDER}{}", form.text("action")), &change);
    frame::respond(&visit, actions::act(&visit, &form).await)
}
