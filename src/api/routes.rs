//! The routes of the API, `/healthz` and `/metrics`.

use std::collections::HashMap;

use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Json, Path, Payload, ReqData, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse, ResponseError, Route, guard};
use kibar_actors::{Engine, Error};
use kibar_core::config::Role;

use super::answers::Answers;
use super::audit::{self, Change};
use super::bodies::Bodies;
use super::import::{self, Import};
use super::operation::{Method, Operation, Visitor};
use super::operations::visit_all;
use super::parameters::{from_id_and_ref, from_json, from_query, invalid};
use super::problem::Problem;
use super::tokens::Caller;
use super::{icons, metrics, openapi, opml, streams};

/// The least role for each route, by its pattern. A route that has none is closed to every token.
pub struct Roles(HashMap<&'static str, Role>);

impl Roles {
    pub fn of(&self, pattern: &str) -> Option<Role> {
        self.0.get(pattern).copied()
    }
}

struct Routes<'a> {
    config: &'a mut ServiceConfig,
    roles: Roles,
}

impl Routes<'_> {
    fn add(&mut self, path: &'static str, role: Role, route: Route) {
        let wrong_method = async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "see /v1/openapi.json for this route's method")
                .error_response()
        };
        self.config.service(web::resource(path).route(route).default_service(web::to(wrong_method)));
        self.roles.0.insert(path, role);
    }
}

impl Visitor for Routes<'_> {
    fn visit<O: Operation>(&mut self) {
        let route = match O::METHOD {
            Method::Get if O::PATH.contains("{id}") => web::get().to(get_by_id::<O>),
            Method::Get => web::get().to(get::<O>),
            Method::Post => web::post().to(post::<O>),
        };
        self.add(O::PATH, O::ROLE, route);
    }
}

async fn get_by_id<O: Operation>(
    request: HttpRequest,
    id: Path<String>,
    engine: Data<Engine>,
    answers: Data<Answers>,
) -> Result<HttpResponse, Problem> {
    answers.send(&from_id_and_ref::<O>(&id, &request)?.run(&engine).await?)
}

async fn get<O: Operation>(
    request: HttpRequest,
    engine: Data<Engine>,
    answers: Data<Answers>,
) -> Result<HttpResponse, Problem> {
    answers.send(&from_query::<O>(&request)?.run(&engine).await?)
}

async fn post<O: Operation>(
    request: HttpRequest,
    body: Payload,
    bodies: Data<Bodies>,
    caller: ReqData<Caller>,
    engine: Data<Engine>,
) -> Result<HttpResponse, Problem> {
    // If this were passed over, one user's change would be made as the operator's.
    if url::form_urlencoded::parse(request.query_string().as_bytes()).any(|(name, _)| name == "ref") {
        return Err(invalid("`ref` belongs in the body, and not in the query"));
    }
    let body = bodies.read(&request, body).await?;
    let operation = from_json::<O>(&body)?;
    audit::admit(&caller, O::PATH, O::ROLE, &from_json::<Change>(&body)?)?;
    // As a task of its own, a change is finished even if its client hangs up.
    let reply = actix_rt::spawn(async move { operation.run(&engine).await }).await.map_err(|_| Error::Stopping)??;
    Ok(HttpResponse::Ok().json(reply))
}

pub fn routes(config: &mut ServiceConfig) {
    let mut routes = Routes { config, roles: Roles(HashMap::new()) };
    visit_all(&mut routes);
    routes.add(Import::PATH, Import::ROLE, web::post().to(import::import));
    routes.add("/v1/icons/{id}/image", Role::Read, web::get().to(icons::image));
    routes.add("/v1/changes", Role::Read, web::get().to(streams::changes));
    routes.add("/v1/export", Role::Read, web::get().to(streams::export));
    routes.add("/v1/opml", Role::Read, web::get().to(opml::opml));
    routes.add("/v1/backup", Role::Admin, web::get().to(streams::backup));
    routes.add("/v1/openapi.json", Role::Monitor, web::get().to(async || Json(openapi::describe())));
    routes.add("/healthz", Role::Monitor, web::route().guard(guard::Any(guard::Get()).or(guard::Head())).to(health));
    routes.add("/metrics", Role::Monitor, web::get().to(show_metrics));
    routes.config.app_data(routes.roles);
}

async fn health(engine: Data<Engine>) -> Result<&'static str, Problem> {
    match engine.lifecycle.problem().await {
        Some(problem) => Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, problem)),
        None => Ok("ok\n"),
    }
}

async fn show_metrics(engine: Data<Engine>) -> Result<HttpResponse, Problem> {
    let text =
        metrics::render(&engine.reads.status().await?, &engine.reads.stats(), engine.config().storage.min_free.0);
    Ok(HttpResponse::Ok().content_type("text/plain; version=0.0.4; charset=utf-8").body(text))
}
