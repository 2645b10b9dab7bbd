//! The public listener: the bot page, the addresses, the key directory and WebSub callbacks. Nothing of the API.

use std::net::TcpListener;

use actix_web::dev::Server;
use actix_web::http::StatusCode;
use actix_web::http::header::{AcceptLanguage, CONTENT_LANGUAGE, Header, HeaderValue, VARY};
use actix_web::web::{self, Data, Path, Payload, Query};
use actix_web::{App, HttpRequest, HttpResponse, HttpServer, guard};
use futures_util::{StreamExt, TryStreamExt};
use kibar_actors::{Engine, random_bytes, wall_clock};
use kibar_core::http::{Failure, Head};
use kibar_core::politeness::signing::{DIRECTORY_PATH, DIRECTORY_TYPE};
use kibar_core::sources::websub::Intent;
use url::Position;

use super::bot::{self, Language};
use super::layout::{self, Media};

pub fn start(engine: Engine, listener: TcpListener) -> std::io::Result<Server> {
    let app = move || {
        let read = || web::route().guard(guard::Any(guard::Get()).or(guard::Head()));
        App::new()
            .app_data(Data::new(engine.clone()))
            .service(web::resource(["/bot", "/bot/"]).route(read().to(bot_page)))
            .route("/bot/ips.json", read().to(addresses))
            .route(DIRECTORY_PATH, read().to(directory))
            .route("/websub/{token}", web::get().to(verify))
            .route("/websub/{token}", web::post().to(deliver))
    };
    Ok(HttpServer::new(app)
        .workers(1)
        .max_connections(1024)
        .disable_signals()
        .shutdown_timeout(2)
        .listen(listener)?
        .run())
}

async fn bot_page(engine: Data<Engine>, request: HttpRequest) -> HttpResponse {
    let wishes = AcceptLanguage::parse(&request).map(|header| header.ranked()).unwrap_or_default();
    let language =
        wishes.iter().find_map(|wish| Language::of(wish.item()?.primary_language())).unwrap_or(Language::English);
    let text_remains = engine.commands.text_remains().await.unwrap_or(true);
    let page = bot::page(&engine.config(), text_remains, "/bot/ips.json", language);
    let mut response = layout::respond(StatusCode::OK, page, Media::Inline);
    response.headers_mut().insert(VARY, HeaderValue::from_static("Accept-Language"));
    response.headers_mut().insert(CONTENT_LANGUAGE, HeaderValue::from_static(language.tag()));
    response
}

async fn addresses(engine: Data<Engine>) -> HttpResponse {
    HttpResponse::Ok().content_type("application/json").body(bot::addresses(&engine.config(), wall_clock()))
}

async fn directory(engine: Data<Engine>, request: HttpRequest) -> HttpResponse {
    let Some(signer) = engine.signer() else { return HttpResponse::NotFound().finish() };
    // Signing whatever Host a client names would let any site pass our keys off as its own.
    let own_address = request.app_config().local_addr().to_string();
    let is_direct =
        request.connection_info().host() == own_address && !request.headers().contains_key("X-Forwarded-For");
    let authority = if is_direct { &own_address } else { &signer.agent[Position::BeforeHost..Position::AfterPort] };
    let (body, headers) = signer.directory(authority, wall_clock(), &random_bytes::<64>());
    let mut response = HttpResponse::Ok();
    for header in headers {
        response.insert_header(header);
    }
    response.content_type(DIRECTORY_TYPE).insert_header(("Cache-Control", "max-age=3600")).body(body)
}

fn subscription(engine: &Engine, token: &str) -> Option<u128> {
    u128::from_str_radix(token, 16).ok().filter(|token| engine.commands.has_hub_subscription(*token).unwrap_or(false))
}

async fn verify(engine: Data<Engine>, token: Path<String>, intent: Option<Query<Intent>>) -> HttpResponse {
    let Some((token, Query(intent))) = subscription(&engine, &token).zip(intent) else {
        return HttpResponse::NotFound().finish();
    };
    let challenge = intent.challenge.clone();
    match engine.commands.verify_intent(token, intent).await {
        Ok(true) => HttpResponse::Ok()
            .content_type("application/octet-stream")
            .insert_header(("X-Content-Type-Options", "nosniff"))
            .body(challenge),
        Ok(false) => HttpResponse::NotFound().finish(),
        Err(_) => HttpResponse::ServiceUnavailable().finish(),
    }
}

/// A delivery with a wrong signature gets the same answer as a good one, so that nobody can try signatures out.
async fn deliver(engine: Data<Engine>, token: Path<String>, request: HttpRequest, body: Payload) -> HttpResponse {
    let Some(token) = subscription(&engine, &token) else { return HttpResponse::Gone().finish() };
    let headers = request.headers().iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec()));
    let head = Head { status: 200, headers: headers.collect() };
    let body = body.map_err(|error| Failure::Broken(error.to_string())).boxed_local();
    let delivery = match engine.commands.receive_delivery(head, body).await {
        Ok(delivery) => delivery,
        Err(Failure::TooLarge(_)) => return HttpResponse::PayloadTooLarge().finish(),
        Err(_) => return HttpResponse::BadRequest().finish(),
    };
    match engine.commands.deliver(token, delivery).await {
        Ok(()) => HttpResponse::Accepted().finish(),
        Err(_) => HttpResponse::ServiceUnavailable().finish(),
    }
}
