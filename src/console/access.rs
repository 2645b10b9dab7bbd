//! Who may look, and who may act. Every key and every sign-in ends with the token that it came from.

use actix_web::HttpRequest;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use kibar_core::config::Role;
use ring::hmac;

use super::sessions::Sessions;
use crate::api::tokens::{Caller, Tokens, is_same};

#[derive(Clone)]
pub enum Access {
    /// By the link that `kibar status` prints. Each link on a page carries the key on.
    Link {
        key: String,
    },
    SignedIn(SignedIn),
}

#[derive(Clone)]
pub struct SignedIn {
    pub caller: Caller,
    pub session: String,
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

pub fn may_look(caller: &Caller) -> bool {
    caller.role >= Role::Read
}

impl SignedIn {
    fn by_cookie(request: &HttpRequest, tokens: &Tokens, sessions: &Sessions) -> Option<Self> {
        let name = cookie_name(request);
        let mut cookies = header(request, "Cookie")?.split(';').filter_map(|cookie| cookie.trim().split_once('='));
        let (_, session) = cookies.find(|(given, _)| *given == name)?;
        Some(Self { caller: tokens.holder_of(&sessions.token_of(session)?)?, session: session.into() })
    }

    fn by_header(request: &HttpRequest, tokens: &Tokens, sessions: &Sessions) -> Option<Self> {
        let caller = tokens.bearer(request)?;
        Some(Self { session: sessions.resume_or_begin(&caller.token), caller })
    }

    pub fn may_act(&self) -> bool {
        self.caller.role == Role::Admin
    }

    /// A form must carry this, which no other site can know.
    pub fn form_token(&self) -> String {
        sign(&self.caller.token, &format!("form {}", self.session))
    }

    /// Whether a form comes from a page of this sign-in. The browser's own word counts too, where it gives one.
    pub fn is_own_form(&self, request: &HttpRequest, given: &str) -> bool {
        let is_from_elsewhere = header(request, "Sec-Fetch-Site").is_some_and(|site| site != "same-origin");
        !is_from_elsewhere && is_same(given, &self.form_token())
    }
}

impl Access {
    pub(super) fn of(request: &HttpRequest, tokens: &Tokens, sessions: &Sessions) -> Option<Self> {
        let signed_in =
            SignedIn::by_cookie(request, tokens, sessions).or_else(|| SignedIn::by_header(request, tokens, sessions));
        if let Some(signed_in) = signed_in.filter(|signed_in| may_look(&signed_in.caller)) {
            return Some(Self::SignedIn(signed_in));
        }
        let (_, key) =
            url::form_urlencoded::parse(request.query_string().as_bytes()).find(|(name, _)| name == "key")?;
        is_same(&key, &read_only_key(&tokens.main()?.token)).then(|| Self::Link { key: key.into() })
    }

    pub fn signed_in(&self) -> Option<&SignedIn> {
        match self {
            Self::Link { .. } => None,
            Self::SignedIn(signed_in) => Some(signed_in),
        }
    }
}
