//! Sending JSON answers. Those that their clients have not read yet share one budget of memory.

use std::convert::Infallible;
use std::sync::Arc;

use actix_web::HttpResponse;
use actix_web::body::SizedStream;
use actix_web::http::StatusCode;
use actix_web::web::Bytes;
use serde::Serialize;
use tokio::sync::Semaphore;

use super::problem::Problem;

const UNREAD_BYTES: usize = 64 << 20;
/// The server takes a piece only when the client has taken the one before. An answer of one piece needs no budget.
const PIECE_BYTES: usize = 64 << 10;

pub struct Answers(Arc<Semaphore>);

impl Default for Answers {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(UNREAD_BYTES)))
    }
}

impl Answers {
    /// For a question, which can be asked again if there is no room for its answer.
    pub fn send(&self, answer: &impl Serialize) -> Result<HttpResponse, Problem> {
        let json =
            serde_json::to_vec(answer).map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error))?;
        let mut response = HttpResponse::Ok();
        response.content_type("application/json");
        if json.len() <= PIECE_BYTES {
            return Ok(response.body(json));
        }
        let Ok(room) = self.0.clone().try_acquire_many_owned(json.len().min(UNREAD_BYTES) as u32) else {
            return Err(Problem::busy("too many large answers wait to be read; try again, or with a smaller `limit`"));
        };
        let length = json.len() as u64;
        let pieces = (0..json.len()).step_by(PIECE_BYTES).map(move |start| {
            let _kept_until_the_end = &room;
            Ok::<_, Infallible>(Bytes::copy_from_slice(&json[start..json.len().min(start + PIECE_BYTES)]))
        });
        Ok(response.body(SizedStream::new(length, futures_util::stream::iter(pieces))))
    }
}
