//! The routes of the API, `/healthz` and `/metrics`.

use actix_web::http::StatusCode;
use actix_web::web::{self, Data, Json, Path, Payload, Query, ServiceConfig};
use actix_web::{HttpRequest, HttpResponse, ResponseError, Route, guard};
use kibar_actors::Engine;

use super::bodies::{Bodies, from_json};
use super::import::{self, Import};
use super::operation::{Method, Operation, Visitor};
use super::operations::visit_all;
use super::problem::Problem;
use super::{icons, metrics, openapi, streams};

struct Routes<'a>(&'a mut ServiceConfig);

impl Routes<'_> {
    fn add(&mut self, path: &str, route: Route) {
        let wrong_method = async || {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "see /v1/openapi.json for this route's method")
                .error_response()
        };
        self.0.service(web::resource(path).route(route).default_service(web::to(wrong_method)));
    }
}

impl Visitor for Routes<'_> {
    fn visit<O: Operation>(&mut self) {
        async fn answer<O: Operation>(operation: O, engine: Data<Engine>) -> Result<HttpResponse, Problem> {
            Ok(HttpResponse::Ok().json(operation.run(&engine).await?))
        }
        self.add(
            O::PATH,
            match O::METHOD {
                Method::Get if O::PATH.contains("{id}") => {
                    web::get().to(|operation: Path<O>, engine| answer(operation.into_inner(), engine))
                }
                Method::Get => web::get().to(|Query(operation): Query<O>, engine| answer(operation, engine)),
                Method::Post => {
                    web::post().to(async |request: HttpRequest, body: Payload, bodies: Data<Bodies>, engine| {
                        answer(from_json::<O>(&bodies.read(&request, body).await?)?, engine).await
                    })
                }
            },
        );
    }
}

pub fn routes(config: &mut ServiceConfig) {
    let mut routes = Routes(config);
    visit_all(&mut routes);
    routes.add(Import::PATH, web::post().to(import::import));
    routes.add("/v1/icons/{id}/image", web::get().to(icons::image));
    routes.add("/v1/changes", web::get().to(streams::changes));
    routes.add("/v1/export", web::get().to(streams::export));
    routes.add("/v1/backup", web::get().to(streams::backup));
    routes.add("/v1/openapi.json", web::get().to(async || Json(openapi::describe())));
    routes.add("/healthz", web::route().guard(guard::Any(guard::Get()).or(guard::Head())).to(health));
    routes.add("/metrics", web::get().to(show_metrics));
}

async fn health(engine: Data<Engine>) -> Result<&'static str, Problem> {
    match engine.health.problem().await {
        Some(problem) => Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, problem)),
        None => Ok("ok\n"),
    }
}

async fn show_metrics(engine: Data<Engine>) -> Result<HttpResponse, Problem> {
    let text =
        metrics::render(&engine.health.status().await?, &engine.health.stats(), engine.config().storage.min_free.0);
    Ok(HttpResponse::Ok().content_type("text/plain; version=0.0.4; charset=utf-8").body(text))
}
