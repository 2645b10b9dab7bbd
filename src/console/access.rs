//! Who may look, and who may act. Every key is derived from a token, and so ends with it.

use std::time::Duration;

use actix_web::HttpRequest;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use kibar_actors::{random_bytes, wall_clock};
use kibar_core::config::Role;
use ring::hmac;

use crate::api::tokens::{Caller, Tokens, is_same};

pub const SIGN_IN_LASTS: Duration = Duration::from_hours(12);

#[derive(Clone)]
pub enum Access {
    /// By the link that `kibar status` prints. Each link on a page carries the key on.
    ReadOnly { key: String },
    /// A form must carry this token, which no other site can know.
    Operator { token_name: String, form_token: String },
}

impl Access {
    pub fn form_token(&self) -> Option<&str> {
        match self {
            Self::ReadOnly { .. } => None,
            Self::Operator { form_token, .. } => Some(form_token),
        }
    }
}

fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

/// A browser shares cookies between ports, and an operator may have tunnels to several nodes.
pub fn cookie_name(request: &HttpRequest) -> String {
    let port = header(request, "Host").and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    format!("kibar-{}", port.unwrap_or_default())
}

fn sign(token: &str, purpose: &str) -> String {
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes()), purpose.as_bytes());
    BASE64_URL_SAFE_NO_PAD.encode(&tag.as_ref()[..18])
}

/// The key of the link that only looks.
pub fn read_only_key(main_token: &str) -> String {
    sign(main_token, "status page")
}

/// Returns the cookie's value if the token is an admin's. It opens the console alone, and not the API.
pub(super) fn sign_in(tokens: &Tokens, token: &str) -> Option<String> {
    let admin = tokens.holder_of(token).filter(|caller| caller.role == Role::Admin)?;
    let ends = (wall_clock() + SIGN_IN_LASTS).secs();
    let session = format!("{ends}.{}", BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<12>()));
    Some(format!("{session}.{}", sign(&admin.token, &format!("session {session}"))))
}

/// Returns who has signed in, and the name of that session.
fn session<'a>(tokens: &Tokens, request: &'a HttpRequest) -> Option<(Caller, &'a str)> {
    let name = cookie_name(request);
    let mut cookies = header(request, "Cookie")?.split(';').filter_map(|cookie| cookie.trim().split_once('='));
    let (session, signature) = cookies.find(|(given, _)| *given == name)?.1.rsplit_once('.')?;
    let ends: i64 = session.split('.').next()?.parse().ok()?;
    if ends <= wall_clock().secs() {
        return None;
    }
    let signer = tokens.find(|caller| is_same(signature, &sign(&caller.token, &format!("session {session}"))))?;
    Some((signer, session))
}

impl Access {
    pub(super) fn of(request: &HttpRequest, tokens: &Tokens) -> Option<Self> {
        let known = session(tokens, request).or_else(|| Some((tokens.bearer(request)?, "bearer")));
        if let Some((caller, session)) = known
            && caller.role == Role::Admin
        {
            let form_token = sign(&caller.token, &format!("form {session}"));
            return Some(Self::Operator { token_name: caller.name, form_token });
        }
        let (_, key) =
            url::form_urlencoded::parse(request.query_string().as_bytes()).find(|(name, _)| name == "key")?;
        is_same(&key, &read_only_key(&tokens.main()?.token)).then(|| Self::ReadOnly { key: key.into() })
    }

    /// Whether a form comes from a page of this sign-in. The browser's own word counts too, where it gives one.
    pub(super) fn is_own_form(&self, request: &HttpRequest, given: &str) -> bool {
        let is_from_elsewhere = header(request, "Sec-Fetch-Site").is_some_and(|site| site != "same-origin");
        !is_from_elsewhere && self.form_token().is_some_and(|token| is_same(given, token))
    }
}
