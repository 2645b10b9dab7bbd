//! One call to the operator's model endpoint. This is the only place where what was read leaves the node, besides the
//! change stream (the **no-training** rule).

use std::rc::Rc;
use std::time::Duration;

use futures_util::TryStreamExt;
use kibar_core::config::Config;
use kibar_core::http::{Failure, basic_of};
use kibar_core::stories::model;
use kibar_core::time::Time;
use url::Url;

use crate::error::Result;
use crate::net::{Request, Transport};

const ANSWER_BYTES: usize = 1_000_000;

pub struct Endpoint {
    pub url: Url,
    transport: Rc<dyn Transport>,
}

pub enum CallError {
    /// It has turned down this one request.
    Refused(String),
    Failed {
        error: String,
        retry_after: Option<Duration>,
    },
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        Self::Failed { error: failure.to_string(), retry_after: None }
    }
}

impl Endpoint {
    pub fn new(config: &Config, transport: Rc<dyn Transport>) -> Option<Self> {
        let mut url = config.stories.endpoint.as_deref()?.clone();
        let base = url.path().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
        url.set_path(&format!("{base}/chat/completions"));
        Some(Self { url, transport })
    }

    /// Returns the answer's body.
    pub async fn call(&self, config: &Config, body: String, wall: Time) -> Result<Vec<u8>, CallError> {
        let timeout = config.stories.timeout;
        tokio::time::timeout(timeout.0, self.exchange(config, body, wall)).await.unwrap_or_else(|_| {
            Err(CallError::Failed { error: format!("no answer within {timeout} (stories.timeout)"), retry_after: None })
        })
    }

    async fn exchange(&self, config: &Config, body: String, wall: Time) -> Result<Vec<u8>, CallError> {
        let key = std::env::var(&config.stories.key_env).ok().map(|key| key.trim().to_owned());
        let headers = [
            ("User-Agent", Some(config.bot.user_agent())),
            ("Content-Type", Some("application/json".into())),
            ("Authorization", key.as_ref().map(|key| format!("Bearer {key}")).or(basic_of(&self.url))),
        ];
        let headers =
            headers.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into_bytes()))).collect();
        let request = Request::post(self.url.clone(), headers, body);
        let (head, mut chunks) = self.transport.send(request).await?;
        let mut answer = Vec::new();
        while answer.len() < ANSWER_BYTES {
            match chunks.try_next().await {
                Ok(Some(chunk)) => answer.extend(chunk),
                Err(failure) if head.is_success() => return Err(failure.into()),
                // An error's status still counts when its body breaks off.
                Ok(None) | Err(_) => break,
            }
        }
        if head.is_success() && !model::is_error(&answer) {
            return Ok(answer);
        }
        let mut error = format!("HTTP {}", head.status);
        error.extend(model::explanation(&answer, key.as_deref()).map(|words| format!(": {words}")));
        if model::refuses_this_request(head.status) {
            return Err(CallError::Refused(error));
        }
        Err(CallError::Failed { error, retry_after: head.retry_after(wall) })
    }
}
