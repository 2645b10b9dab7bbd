//! One request through awc, over a connection of our own.
//!
//! Each request gets a client of its own, because awc's pool never closes an idle connection.

use std::cell::Cell;
use std::rc::Rc;

use actix_tls::connect::{ConnectError, ConnectInfo, Connection};
use awc::http::{Method, Uri};
use futures_util::future::LocalBoxFuture;
use futures_util::{StreamExt, TryStreamExt};
use kibar_core::config::Config;
use kibar_core::http::wire::Bodies;
use kibar_core::http::{Failure, Head, basic_of};
use kibar_core::urls;
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use url::Position;

use super::adapter::Adapter;
use super::dial::Dialer;
use super::proxy;
use super::transport::{Body, Request, Transport};
use crate::error::Error;

/// What `url` leaves bare and awc's URI type refuses.
const REFUSED_BY_AWC: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'`');

pub struct Network {
    dialer: Dialer,
    is_guarded: bool,
    /// Whether the proxy has taken our credentials for any site.
    has_passed_proxy: Cell<bool>,
}

impl Network {
    /// For sites: behind the address guard, and through the proxy if there is one.
    pub fn guarded(config: &Config) -> Result<Self, Error> {
        Ok(Self { dialer: Dialer::new(config)?, is_guarded: true, has_passed_proxy: Cell::default() })
    }

    /// For the model endpoint and the webhook, which the operator named and which may well be on this machine.
    pub fn direct(config: &Config) -> Result<Self, Error> {
        Ok(Self { dialer: Dialer::new(config)?, is_guarded: false, has_passed_proxy: Cell::default() })
    }
}

impl Transport for Network {
    fn send(&self, request: Request) -> LocalBoxFuture<'_, Result<(Head, Body), Failure>> {
        Box::pin(async move {
            if !self.is_guarded {
                let connection = self.dialer.open_own(&request.url).await?;
                return exchange(Adapter::new(connection, String::new(), Bodies::OfErrorsToo), request).await;
            }
            let answer = self.send_to_site(request).await;
            self.has_passed_proxy.update(|has_passed| has_passed || answer.is_ok());
            match answer {
                // Our credentials are good, so it is this one site that the proxy refuses.
                Err(failure) if self.has_passed_proxy.get() && failure == proxy::wants_credentials() => {
                    Err(Failure::Connect("the proxy refuses this site (HTTP 407)".into()))
                }
                answer => answer,
            }
        })
    }
}

impl Network {
    async fn send_to_site(&self, mut request: Request) -> Result<(Head, Body), Failure> {
        let connection = self.dialer.open(&request).await?;
        let Some(proxy) = self.dialer.plain_proxy(&request.url) else {
            return exchange(Adapter::new(connection, String::new(), Bodies::OfSuccesses), request).await;
        };
        request.headers.extend(basic_of(proxy).map(|basic| ("Proxy-Authorization".into(), basic.into())));
        match exchange(Adapter::new(connection, urls::origin(&request.url), Bodies::OfSuccesses), request).await? {
            (Head { status: 407, .. }, _) => Err(proxy::wants_credentials()),
            answer => Ok(answer),
        }
    }
}

async fn exchange(adapter: Adapter, request: Request) -> Result<(Head, Body), Failure> {
    let adapter = Rc::new(Cell::new(Some(adapter)));
    let connector = actix_service::fn_service(move |to: ConnectInfo<Uri>| {
        let connection = adapter.take().map(|adapter| Connection::new(to.request().clone(), adapter));
        std::future::ready(connection.ok_or(ConnectError::Unresolved))
    });
    let connector = awc::Connector::new().connector(connector);
    let client =
        awc::Client::builder().connector(connector).disable_redirects().disable_timeout().no_default_headers().finish();

    // To awc every request is plain HTTP, since TLS is already beneath it.
    let path = utf8_percent_encode(&request.url[Position::BeforePath..Position::AfterQuery], REFUSED_BY_AWC);
    let method = if request.body.is_some() { Method::POST } else { Method::GET };
    let mut sending = client.request(method, format!("http://site{path}")).force_close().no_decompress().camel_case();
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
