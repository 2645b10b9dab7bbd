//! Reading requests' bodies, so that unfinished ones hold neither memory nor a connection for long.

use std::time::Duration;

use actix_web::HttpRequest;
use actix_web::http::StatusCode;
use actix_web::web::{Bytes, Payload};
use kibar_core::config::Size;
use kibar_core::limits::API_BODY_BYTES;

use tokio::sync::Semaphore;

use super::problem::Problem;

const ARRIVES_WITHIN: Duration = Duration::from_secs(30);
/// A body that says it is no longer than this is read at once.
const SMALL_BODY_BYTES: usize = 64 * 1024;
const LARGE_BODIES_AT_ONCE: usize = 8;

pub struct Bodies {
    large: Semaphore,
}

impl Default for Bodies {
    fn default() -> Self {
        Self { large: Semaphore::new(LARGE_BODIES_AT_ONCE) }
    }
}

impl Bodies {
    pub async fn read(&self, request: &HttpRequest, body: Payload) -> Result<Bytes, Problem> {
        let too_large = || {
            let limit = Size(API_BODY_BYTES as u64);
            Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than the limit of {limit}"))
        };
        let declared = request.headers().get("Content-Length").and_then(|it| it.to_str().ok()?.parse::<usize>().ok());
        if declared.is_some_and(|length| length > API_BODY_BYTES) {
            return Err(too_large());
        }
        let read = async {
            let is_small = declared.is_some_and(|length| length <= SMALL_BODY_BYTES);
            let _place = if is_small { None } else { self.large.acquire().await.ok() };
            body.to_bytes_limited(API_BODY_BYTES).await
        };
        let Ok(read) = tokio::time::timeout(ARRIVES_WITHIN, read).await else {
            let detail = format!("the body has not arrived within {} s", ARRIVES_WITHIN.as_secs());
            return Err(Problem::new(StatusCode::REQUEST_TIMEOUT, detail));
        };
        read.map_err(|_| too_large())?.map_err(|_| Problem::new(StatusCode::BAD_REQUEST, "the body breaks off"))
    }
}
