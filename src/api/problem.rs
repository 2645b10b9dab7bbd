//! Errors as `application/problem+json` (RFC 9457).

use actix_web::http::StatusCode;
use actix_web::{HttpResponse, ResponseError};
use kibar_actors::{Error, wall_clock};
use kibar_core::model::fault::Fault;
use kibar_core::time::{SECOND, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub const PROBLEM_TYPE: &str = "application/problem+json";

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// The HTTP status.
    pub status: u16,
    /// That status in words.
    pub title: String,
    /// The cause, for a person.
    pub detail: String,
    /// A stable name for the cause: a source's `error_code` if a site stands in the way.
    pub code: String,
    /// The status that the site answered with.
    pub upstream_status: Option<u16>,
    /// When it is worth trying again.
    pub retry_at: Option<Time>,
    /// With the code `indexing`, how many percent of the search index are built.
    pub progress: Option<u8>,
}

/// The code of a problem that no site has caused.
fn own_code(status: StatusCode) -> &'static str {
    match status {
        StatusCode::UNAUTHORIZED => "needs-token",
        StatusCode::FORBIDDEN => "needs-role",
        StatusCode::NOT_FOUND => "not-found",
        StatusCode::GONE => "stale-cursor",
        StatusCode::PAYLOAD_TOO_LARGE => "too-large",
        StatusCode::UNPROCESSABLE_ENTITY => "refused",
        _ if status.is_server_error() => "node-fault",
        _ => "invalid",
    }
}

impl Problem {
    pub fn new(status: StatusCode, detail: impl ToString) -> Self {
        Self {
            status: status.as_u16(),
            title: status.canonical_reason().unwrap_or_default().into(),
            detail: detail.to_string(),
            code: own_code(status).into(),
            upstream_status: None,
            retry_at: None,
            progress: None,
        }
    }

    /// For a request that the node has no room for just now.
    pub fn busy(detail: impl ToString) -> Self {
        let retry_at = Some(wall_clock() + SECOND);
        Self { code: "busy".into(), retry_at, ..Self::new(StatusCode::SERVICE_UNAVAILABLE, detail) }
    }

    /// The error that a command would have met without the node in between.
    pub fn into_error(self) -> Error {
        let Self { status, detail, code, upstream_status, retry_at, progress, .. } = self;
        if let Some(percent) = progress {
            return Error::Indexing { percent };
        }
        match (status, serde_json::from_value(code.into())) {
            (400, _) => Error::Invalid(detail),
            (422, Ok(code)) => Error::Site(Fault { code, detail, upstream_status, retry_at }),
            _ => Error::Refused(detail),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Indexing { percent } => {
                return Self { code: "indexing".into(), progress: Some(percent), ..Self::busy(error) };
            }
            Error::Invalid(_) => StatusCode::BAD_REQUEST,
            Error::NotFound(_) => StatusCode::NOT_FOUND,
            Error::Refused(_) | Error::RowRefused(_) | Error::Site(_) => StatusCode::UNPROCESSABLE_ENTITY,
            Error::StaleCursor(_) => StatusCode::GONE,
            Error::Store(_) => StatusCode::INTERNAL_SERVER_ERROR,
            Error::Away(_) | Error::Expelled | Error::Stopping => StatusCode::SERVICE_UNAVAILABLE,
        };
        let problem = Self::new(status, &error);
        let Error::Site(Fault { code, upstream_status, retry_at, .. }) = error else { return problem };
        Self { code: code.to_string(), upstream_status, retry_at, ..problem }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.detail)
    }
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        if self.status == 401 {
            response.insert_header(("WWW-Authenticate", "Bearer"));
        }
        if let Some(at) = self.retry_at {
            response.insert_header(("Retry-After", at.since(wall_clock()).as_secs() + 1));
        }
        response.content_type(PROBLEM_TYPE).json(self)
    }
}
