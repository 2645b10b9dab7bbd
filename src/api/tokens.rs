//! Who is asking: the tokens that are in force, and what each may do.

use std::sync::{PoisonError, RwLock};

use actix_web::HttpRequest;
use actix_web::http::StatusCode;
use kibar_core::config::{Config, Role};
use subtle::ConstantTimeEq;

use super::problem::Problem;

/// The name under which the log gives `api.token`, or the generated token that stands in for it.
const MAIN_TOKEN: &str = "api.token";

/// Whoever has shown a valid token.
#[derive(Clone)]
pub struct Caller {
    /// The token's name.
    pub name: String,
    pub role: Role,
    pub token: String,
}

impl Caller {
    pub fn require(&self, role: Role, purpose: &str) -> Result<(), Problem> {
        if self.role >= role {
            return Ok(());
        }
        let detail = format!("{purpose} needs the role `{role}`, and this token has the role `{}`", self.role);
        Err(Problem::new(StatusCode::FORBIDDEN, detail))
    }
}

/// The main token comes first.
#[derive(Default)]
pub struct Tokens(RwLock<Vec<Caller>>);

pub fn is_same(given: &str, wanted: &str) -> bool {
    given.as_bytes().ct_eq(wanted.as_bytes()).into()
}

impl Tokens {
    pub fn replace(&self, main_token: String, config: &Config) {
        let mut callers = vec![Caller { name: MAIN_TOKEN.into(), role: Role::Admin, token: main_token }];
        for (name, named) in &config.api.tokens {
            callers.push(Caller { name: name.clone(), role: named.role, token: named.token.to_string() });
        }
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = callers;
    }

    pub fn find(&self, is_wanted: impl Fn(&Caller) -> bool) -> Option<Caller> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).iter().find(|caller| is_wanted(caller)).cloned()
    }

    /// Each token's name and role.
    pub fn roles(&self) -> Vec<(String, Role)> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).iter().map(|it| (it.name.clone(), it.role)).collect()
    }

    pub fn main(&self) -> Option<Caller> {
        self.find(|_| true)
    }

    pub fn holder_of(&self, token: &str) -> Option<Caller> {
        self.find(|caller| is_same(token.trim(), &caller.token))
    }

    /// Returns who has sent a request, by its Authorization header.
    pub fn bearer(&self, request: &HttpRequest) -> Option<Caller> {
        let (scheme, token) = request.headers().get("Authorization")?.to_str().ok()?.split_once(' ')?;
        if !scheme.eq_ignore_ascii_case("bearer") {
            return None;
        }
        self.holder_of(token)
    }
}
