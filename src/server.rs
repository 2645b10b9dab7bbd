//! The listener for the API, the metrics and the console.

use std::net::TcpListener;

use actix_web::body::MessageBody;
use actix_web::dev::{Server, ServiceRequest, ServiceResponse};
use actix_web::http::StatusCode;
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{self, Data};
use actix_web::{App, HttpServer, ResponseError};
use kibar_actors::Engine;

use crate::api::bodies::Bodies;
use crate::api::problem::Problem;
use crate::api::{routes, streams};
use crate::console::{self, Keys};

const CONNECTIONS: usize = 4096;

pub fn start(engine: Engine, listener: TcpListener, token: String) -> std::io::Result<Server> {
    let engine = Data::new(engine);
    let keys = Data::new(Keys::new(token));
    let app = move || {
        App::new()
            .app_data(engine.clone())
            .app_data(keys.clone())
            .app_data(Data::new(Bodies::default()))
            .app_data(Data::new(streams::Backups::default()))
            .app_data(
                web::QueryConfig::default().error_handler(|error, _| Problem::new(error.status_code(), error).into()),
            )
            .wrap(from_fn(refuse_without_database))
            .wrap(from_fn(authorise))
            .configure(routes::routes)
            .configure(console::routes)
            .default_service(web::to(async || {
                Problem::new(StatusCode::NOT_FOUND, "see /v1/openapi.json for the routes").error_response()
            }))
    };
    Ok(HttpServer::new(app)
        .workers(1)
        .max_connections(CONNECTIONS)
        .disable_signals()
        .shutdown_timeout(2)
        .listen(listener)?
        .run())
}

async fn authorise(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let has_token = request.app_data::<Data<Keys>>().is_some_and(|keys| keys.has_bearer_token(request.request()));
    // The console has a sign-in of its own.
    if has_token || request.path() == "/healthz" || console::has_path(request.path()) {
        return next.call(request).await;
    }
    let detail = "send the header `Authorization: Bearer TOKEN`, with api.token or the data folder's `token` file";
    Err(Problem::new(StatusCode::UNAUTHORIZED, detail).into())
}

/// A request that waited for a database that hangs would hold up the one worker, and so `/healthz` too.
async fn refuse_without_database(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let problem = request.app_data::<Data<Engine>>().and_then(|engine| engine.health.database_problem());
    match problem.filter(|_| !["/healthz", "/v1/config"].contains(&request.path())) {
        Some(problem) => Err(Problem::from(problem).into()),
        None => next.call(request).await,
    }
}
