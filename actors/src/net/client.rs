//! One request through awc, over a connection of our own.
//!
//! Each request gets a client of its own, because awc's pool never closes an idle connection. The host keeps the
//! connection instead.

use std::cell::Cell;
use std::future::ready;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use actix_tls::connect::{ConnectError, ConnectInfo, Connection};
use awc::http::{Method, Uri};
use futures_util::future::LocalBoxFuture;
use futures_util::{StreamExt, TryStreamExt, stream};
use kibar_core::config::Config;
use kibar_core::http::wire::{Bodies, Reuse};
use kibar_core::http::{Failure, Head, basic_of};
use kibar_core::urls;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::{Position, Url};

use super::adapter::{Adapter, Lent};
use super::dial::Dialer;
use super::kept::{KeptConnection, Route};
use super::transport::{Body, Request, Transport};
use crate::error::Error;

/// What `url` leaves bare and awc's URI type refuses.
const REFUSED_BY_AWC: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

/// Its clones share one resolver and one store of TLS sessions, whatever thread they are on.
#[derive(Clone)]
pub struct Network {
    dialer: Arc<Dialer>,
    is_guarded: bool,
    /// Whether the proxy has taken our credentials for any site.
    has_passed_proxy: Arc<AtomicBool>,
}

impl Network {
    /// For sites: behind the address guard, and through the proxy if there is one.
    pub fn guarded(config: &Config) -> Result<Self, Error> {
        Ok(Self { dialer: Dialer::new(config)?.into(), is_guarded: true, has_passed_proxy: Arc::default() })
    }

    /// For the model endpoint and the webhook, which the operator named and which may well be on this machine.
    pub fn direct(config: &Config) -> Result<Self, Error> {
        Ok(Self { is_guarded: false, ..Self::guarded(config)? })
    }
}

impl Transport for Network {
    fn send(&self, request: Request) -> LocalBoxFuture<'_, Result<(Head, Body), Failure>> {
        Box::pin(async move {
            if !self.is_guarded {
                let lent = Lent::new(self.dialer.open_own(&request.url).await?);
                return exchange(Adapter::new(lent, String::new(), Bodies::OfErrorsToo), request).await;
            }
            let answer = self.send_to_site(request).await;
            let has_passed_proxy = self.has_passed_proxy.fetch_or(answer.is_ok(), Relaxed);
            match answer {
                // Our credentials are good, so it is this one site that the proxy refuses.
                Err(Failure::ProxyCredentials) if has_passed_proxy => {
                    Err(Failure::Connect("the proxy refuses this site (HTTP 407)".into()))
                }
                answer => answer,
            }
        })
    }
}

impl Network {
    async fn send_to_site(&self, request: Request) -> Result<(Head, Body), Failure> {
        if let Some(proxy) = self.dialer.plain_proxy(&request.url) {
            return self.send_through(proxy, request).await;
        }
        let Request { is_interactive, is_ipv4_only, .. } = request;
        let route = Route { origin: urls::origin(&request.url), is_interactive, is_ipv4_only };
        let kept = request.kept.clone();
        let earlier = kept.as_ref().and_then(|kept| kept.take(&route));
        let is_reused = earlier.is_some();
        let lent = Lent::new(match earlier {
            Some(connection) => connection,
            None => self.dialer.open(&request).await?,
        });
        match (exchange(Adapter::new(lent.clone(), String::new(), Bodies::OfSuccesses), request).await, kept) {
            (Err(_), _) if is_reused && !lent.has_answer_begun.get() => Err(Failure::KeptConnectionClosed),
            // Some servers say this as they close an idle connection, so it may have crossed our request.
            (Ok((Head { status: 408, .. }, _)), _) if is_reused => Err(Failure::KeptConnectionClosed),
            (Ok((head, body)), Some(kept)) => Ok((head, keep_connection_after(body, lent, route, kept))),
            (answer, _) => answer,
        }
    }

    /// A plain proxy picks the site's address anew for each request. So each is guarded anew, on a new connection.
    async fn send_through(&self, proxy: &Url, mut request: Request) -> Result<(Head, Body), Failure> {
        if let Some(kept) = request.kept.take() {
            kept.close();
        }
        let lent = Lent::new(self.dialer.open(&request).await?);
        request.headers.extend(basic_of(proxy).map(|basic| ("Proxy-Authorization".into(), basic.into())));
        match exchange(Adapter::new(lent, urls::origin(&request.url), Bodies::OfSuccesses), request).await? {
            (Head { status: 407, .. }, _) => Err(Failure::ProxyCredentials),
            answer => Ok(answer),
        }
    }
}

/// Leaves the connection with the host as soon as the answer has ended, if it is then fit for another.
fn keep_connection_after(body: Body, lent: Rc<Lent>, route: Route, kept: KeptConnection) -> Body {
    let reuse = lent.reuse.get();
    let keep = move |unread| {
        if let Some(connection) = lent.take_back() {
            kept.put(route, connection, unread);
        }
    };
    match reuse {
        Reuse::Never => body,
        Reuse::AfterSkipping(unread) => {
            keep(unread);
            body
        }
        // A body that fails or is left halfway is not read to its end.
        Reuse::AfterBody => body.chain(stream::once(async move { keep(0) }).filter_map(|()| ready(None))).boxed_local(),
    }
}

async fn exchange(adapter: Adapter, request: Request) -> Result<(Head, Body), Failure> {
    let adapter = Rc::new(Cell::new(Some(adapter)));
    let connector = actix_service::fn_service(move |to: ConnectInfo<Uri>| {
        let connection = adapter.take().map(|adapter| Connection::new(to.request().clone(), adapter));
        ready(connection.ok_or(ConnectError::Unresolved))
    });
    let connector = awc::Connector::new().connector(connector);
    let client =
        awc::Client::builder().connector(connector).disable_redirects().disable_timeout().no_default_headers().finish();

    // To awc every request is plain HTTP, since TLS is already beneath it.
    let path = utf8_percent_encode(&request.url[Position::BeforePath..Position::AfterQuery], REFUSED_BY_AWC);
    let method = if request.body.is_some() { Method::POST } else { Method::GET };
    let mut sending = client.request(method, format!("http://site{path}")).no_decompress().camel_case();
    if request.kept.is_none() {
        sending = sending.force_close();
    }
    sending = sending.insert_header(("Host", &request.url[Position::BeforeHost..Position::AfterPort]));
    for (name, value) in request.headers {
        sending = sending.insert_header((name, value));
    }
    let response = match request.body {
        Some(body) => sending.send_body(body).await,
        None => sending.send_body(awc::body::None::new()).await,
    };
    let response = response.map_err(|error| Failure::Broken(root_cause(&error)))?;
    let headers =
        response.headers().iter().map(|(name, value)| (name.to_string(), value.as_bytes().to_vec())).collect();
    let head = Head { status: response.status().as_u16(), headers };
    let body = response.map_err(move |error| {
        let _outlives_the_body = &client;
        Failure::Broken(format!("the body breaks off ({})", root_cause(&error)))
    });
    Ok((head, body.boxed_local()))
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
