//! Signing in and out.

use actix_web::http::StatusCode;
use actix_web::web::{Data, Form};
use actix_web::{HttpRequest, HttpResponse};
use maud::html;
use serde::Deserialize;

use super::access::{cookie_name, may_look};
use super::sessions::{SIGN_IN_LASTS, Sessions};
use super::visit::own_page_or_overview;
use crate::api::tokens::Tokens;
use crate::web::layout::{self, Media};

#[derive(Deserialize)]
pub struct SignIn {
    token: String,
    #[serde(default)]
    next: String,
}

/// The page for whoever has no valid key, or has asked to sign in.
pub fn ask(request: &HttpRequest) -> HttpResponse {
    let query: Vec<_> = url::form_urlencoded::parse(request.query_string().as_bytes()).collect();
    let value = |name: &str| query.iter().find(|(given, _)| given == name).map(|(_, value)| value.to_string());
    match request.path() {
        "/console/sign-in" => page(StatusCode::OK, None, &value("next").unwrap_or_default()),
        "/console/act" => page(StatusCode::UNAUTHORIZED, Some("Nothing was done. Acting needs a sign-in."), "/"),
        _ if value("key").is_some() => {
            let problem =
                "The key in this link is wrong, or the token has changed. `kibar status` prints the present link.";
            page(StatusCode::UNAUTHORIZED, Some(problem), "/")
        }
        _ => page(StatusCode::UNAUTHORIZED, None, &request.uri().to_string()),
    }
}

fn page(status: StatusCode, problem: Option<&str>, next: &str) -> HttpResponse {
    let body = html! {
        main.narrow {
            h1 { "Sign in to Kibar" }
            @if let Some(problem) = problem { p.card.bad role="alert" { (problem) } }
            form.stack method="post" action="/console/sign-in" {
                input type="hidden" name="next" value=(next);
                label { "Token" input type="password" name="token" required autofocus autocomplete="current-password"; }
                button { "Sign in" }
            }
            p.faint {
                "The token is " code { "api.token" } ", or else the file " code { "token" } " in the data folder. "
                "To look without it, open the link that " code { "kibar status" } " prints."
            }
        }
    };
    layout::respond(status, layout::document("Sign in · Kibar", "en", body), Media::Inline)
}

pub async fn sign_in(
    request: HttpRequest,
    tokens: Data<Tokens>,
    sessions: Data<Sessions>,
    Form(form): Form<SignIn>,
) -> HttpResponse {
    let Some(caller) = tokens.holder_of(&form.token).filter(may_look) else {
        let problem = "This is no token of this node with the role read, subscribe or admin.";
        return page(StatusCode::UNAUTHORIZED, Some(problem), &form.next);
    };
    let session = sessions.begin(&caller.token);
    set_cookie(&request, &session, SIGN_IN_LASTS.as_secs(), own_page_or_overview(&form.next))
}

pub fn sign_out(request: &HttpRequest, sessions: &Sessions, session: &str) -> HttpResponse {
    sessions.end(session);
    set_cookie(request, "", 0, "/console/sign-in")
}

fn set_cookie(request: &HttpRequest, value: &str, seconds: u64, next: &str) -> HttpResponse {
    let secure = if request.connection_info().scheme() == "https" { "; Secure" } else { "" };
    let cookie =
        format!("{}={value}; Max-Age={seconds}; Path=/; HttpOnly; SameSite=Strict{secure}", cookie_name(request));
    HttpResponse::SeeOther().insert_header(("Set-Cookie", cookie)).insert_header(("Location", next)).finish()
}
