//! The listener for the API, the metrics and the console.

use std::net::TcpListener;

use actix_web::body::MessageBody;
use actix_web::dev::{Server, ServiceRequest, ServiceResponse};
use actix_web::error::InternalError;
use actix_web::http::{Method, StatusCode};
use actix_web::middleware::{Next, from_fn};
use actix_web::web::{self, Data};
use actix_web::{App, HttpMessage, HttpServer, ResponseError};
use kibar_actors::Engine;
use kibar_core::config::Role;

use crate::api::answers::Answers;
use crate::api::bodies::Bodies;
use crate::api::problem::Problem;
use crate::api::routes::Roles;
use crate::api::tokens::Tokens;
use crate::api::{routes, streams};
use crate::console;

const CONNECTIONS: usize = 4096;

pub fn start(engine: Engine, listener: TcpListener, tokens: Data<Tokens>) -> std::io::Result<Server> {
    let engine = Data::new(engine);
    let app = move || {
        App::new()
            .app_data(engine.clone())
            .app_data(tokens.clone())
            .app_data(Data::new(Answers::default()))
            .app_data(Data::new(streams::LongPolls::default()))
            .app_data(Data::new(Bodies::default()))
            .app_data(Data::new(console::Sessions::default()))
            .app_data(Data::new(streams::Backups::default()))
            .wrap(from_fn(refuse_without_database))
            .wrap(from_fn(authorise))
            .configure(routes::routes)
            .configure(console::routes)
            .default_service(web::to(async || no_such_route().error_response()))
    };
    Ok(HttpServer::new(app)
        .workers(1)
        .max_connections(CONNECTIONS)
        // Whatever a client has asked for is dropped when it hangs up.
        .h1_allow_half_closed(false)
        .disable_signals()
        .shutdown_timeout(2)
        .listen(listener)?
        .run())
}

fn no_such_route() -> Problem {
    Problem::new(StatusCode::NOT_FOUND, "see /v1/openapi.json for the routes")
}

async fn authorise(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    // The router matches the path with its escapes undone, so the role must go by that too.
    let path = request.match_info().as_str();
    if path == "/healthz" {
        return next.call(request).await;
    }
    let caller = request.app_data::<Data<Tokens>>().and_then(|tokens| tokens.bearer(request.request()));
    // The console has a sign-in of its own.
    if console::has_path(path) {
        if let Some(caller) = caller {
            let is_looking = request.method() == Method::GET;
            caller.require(if is_looking { Role::Read } else { Role::Admin }, "this part of the console")?;
        }
        return next.call(request).await;
    }
    let Some(caller) = caller else {
        let detail = "send the header `Authorization: Bearer TOKEN`, with a token of this node";
        return Err(Problem::new(StatusCode::UNAUTHORIZED, detail).into());
    };
    let pattern = request.resource_map().match_pattern(path).ok_or_else(no_such_route)?;
    let role = request.app_data::<Roles>().and_then(|roles| roles.of(&pattern)).ok_or_else(no_such_route)?;
    caller.require(role, &pattern)?;
    request.extensions_mut().insert(caller);
    next.call(request).await
}

/// A request that waited for a database that hangs would hold up the one worker, and so `/healthz` too.
async fn refuse_without_database(
    request: ServiceRequest,
    next: Next<impl MessageBody>,
) -> actix_web::Result<ServiceResponse<impl MessageBody>> {
    let problem = request.app_data::<Data<Engine>>().and_then(|engine| engine.reads.database_problem());
    match problem {
        Some(problem) if console::has_path(request.path()) => {
            Err(InternalError::from_response("", console::without_database(&problem)).into())
        }
        Some(problem) if !["/healthz", "/metrics", "/v1/config", "/v1/status"].contains(&request.path()) => {
            Err(Problem::from(problem).into())
        }
        _ => next.call(request).await,
    }
}
