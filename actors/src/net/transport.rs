//! The seam between the actors and the network, where tests put sites of their own.

use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::LocalBoxStream;
use kibar_core::http::{Failure, Head, Header};
use url::Url;

use super::kept::KeptConnection;

pub struct Request {
    pub url: Url,
    pub headers: Vec<Header>,
    /// With a body it is a POST, and otherwise a GET.
    pub body: Option<String>,
    /// Whether it leaves from `network.interactive_bind`.
    pub is_interactive: bool,
    pub is_ipv4_only: bool,
    /// Where a connection is taken from, and left for the next request. Without it, each request has its own.
    pub kept: Option<KeptConnection>,
}

impl Request {
    /// A POST on a connection of its own.
    pub fn post(url: Url, headers: Vec<Header>, body: String) -> Self {
        Self { url, headers, body: Some(body), is_interactive: false, is_ipv4_only: false, kept: None }
    }
}

/// Dropping it before its end closes the connection, unless that has already gone back to the host.
pub type Body = LocalBoxStream<'static, Result<Bytes, Failure>>;

pub trait Transport {
    /// Sends one request. It follows no redirect, inflates nothing, and has no deadline.
    fn send(&self, request: Request) -> LocalBoxFuture<'_, Result<(Head, Body), Failure>>;
}
