//! Who may look, and who may act. Every key is derived from the API's token, so all of them change with it.

use std::time::Duration;

use actix_web::HttpRequest;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use kibar_actors::{random_bytes, wall_clock};
use ring::hmac;
use subtle::ConstantTimeEq;

pub const SIGN_IN_LASTS: Duration = Duration::from_hours(12);

pub enum Access {
    /// By the link that `kibar status` prints. Each link on a page carries the key on.
    ReadOnly { key: String },
    /// A form must carry this token, which no other site can know.
    Operator { form_token: String },
}

impl Access {
    pub fn form_token(&self) -> Option<&str> {
        match self {
            Self::ReadOnly { .. } => None,
            Self::Operator { form_token } => Some(form_token),
        }
    }
}

pub struct Keys {
    token: String,
}

fn is_same(given: &str, wanted: &str) -> bool {
    given.as_bytes().ct_eq(wanted.as_bytes()).into()
}

fn header<'a>(request: &'a HttpRequest, name: &str) -> Option<&'a str> {
    request.headers().get(name)?.to_str().ok()
}

/// A browser shares cookies between ports, and an operator may have tunnels to several nodes.
pub fn cookie_name(request: &HttpRequest) -> String {
    let port = header(request, "Host").and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    format!("kibar-{}", port.unwrap_or_default())
}

impl Keys {
    pub fn new(token: String) -> Self {
        Self { token }
    }

    fn sign(&self, purpose: &str) -> String {
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, self.token.as_bytes()), purpose.as_bytes());
        BASE64_URL_SAFE_NO_PAD.encode(&tag.as_ref()[..18])
    }

    pub fn read_only_key(&self) -> String {
        self.sign("status page")
    }

    pub fn has_bearer_token(&self, request: &HttpRequest) -> bool {
        let given = header(request, "Authorization").and_then(|value| value.split_once(' '));
        given.is_some_and(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer") && is_same(token.trim(), &self.token))
    }

    /// Returns the cookie's value if the token is right. It opens the console alone, and not the API.
    pub(super) fn sign_in(&self, token: &str) -> Option<String> {
        let ends = (wall_clock() + SIGN_IN_LASTS).secs();
        let session = format!("{ends}.{}", BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<12>()));
        is_same(token.trim(), &self.token).then(|| format!("{session}.{}", self.sign(&format!("session {session}"))))
    }

    fn session<'a>(&self, request: &'a HttpRequest) -> Option<&'a str> {
        let name = cookie_name(request);
        let mut cookies = header(request, "Cookie")?.split(';').filter_map(|cookie| cookie.trim().split_once('='));
        let (session, signature) = cookies.find(|(given, _)| *given == name)?.1.rsplit_once('.')?;
        let ends: i64 = session.split('.').next()?.parse().ok()?;
        (is_same(signature, &self.sign(&format!("session {session}"))) && ends > wall_clock().secs()).then_some(session)
    }

    pub(super) fn access(&self, request: &HttpRequest) -> Option<Access> {
        if let Some(session) = self.session(request).or(self.has_bearer_token(request).then_some("bearer")) {
            return Some(Access::Operator { form_token: self.sign(&format!("form {session}")) });
        }
        let (_, key) =
            url::form_urlencoded::parse(request.query_string().as_bytes()).find(|(name, _)| name == "key")?;
        is_same(&key, &self.read_only_key()).then(|| Access::ReadOnly { key: key.into() })
    }

    /// Whether a form comes from a page of this sign-in. The browser's own word counts too, where it gives one.
    pub(super) fn is_own_form(&self, request: &HttpRequest, access: &Access, given: &str) -> bool {
        let is_from_elsewhere = header(request, "Sec-Fetch-Site").is_some_and(|site| site != "same-origin");
        !is_from_elsewhere && access.form_token().is_some_and(|token| is_same(given, token))
    }
}
