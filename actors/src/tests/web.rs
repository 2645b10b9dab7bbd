//! Sites in memory, and what they saw.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use kibar_core::http::{Failure, Head};
use kibar_core::time::Time;
use tokio::time::Instant;

use crate::net::{Body, Request, Transport};

#[derive(Clone)]
pub struct Reply {
    pub head: Head,
    pub body: Vec<u8>,
    pub takes: Duration,
    pub failure: Option<Failure>,
}

impl Reply {
    pub fn status(status: u16) -> Self {
        Self {
            head: Head { status, headers: Vec::new() },
            body: Vec::new(),
            takes: Duration::from_millis(100),
            failure: None,
        }
    }

    pub fn ok(body: impl Into<Vec<u8>>) -> Self {
        Self { body: body.into(), ..Self::status(200) }
    }

    pub fn redirect(status: u16, to: &str) -> Self {
        Self::status(status).with("location", to)
    }

    pub fn down() -> Self {
        Self { failure: Some(Failure::Connect("refused".into())), ..Self::status(0) }
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.head.headers.push((name.into(), value.to_string().into()));
        self
    }

    pub fn taking(self, takes: Duration) -> Self {
        Self { takes, ..self }
    }

    pub async fn deliver(self) -> Result<(Head, Body), Failure> {
        tokio::time::sleep(self.takes).await;
        self.failure
            .map_or_else(|| Ok((self.head, futures_util::stream::iter([Ok(self.body.into())]).boxed_local())), Err)
    }
}

pub fn item(title: &str, link: &str) -> String {
    format!("<item><title>{title}</title><link>{link}</link></item>")
}

pub fn feed(inside: &str) -> Reply {
    Reply::ok(format!("<rss version='2.0'><channel><title>Sample</title>{inside}</channel></rss>"))
}

pub fn page(head: &str) -> Reply {
    Reply::ok(format!("<html><head>{head}</head><body></body></html>"))
}

/// The true time, which goes on from one life of the node to the next.
#[derive(Default)]
pub struct Calendar(Cell<(Time, Option<Instant>)>);

impl Calendar {
    pub fn now(&self) -> Time {
        let (then, since) = self.0.get();
        then + since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub fn set(&self, now: Time, is_running: bool) {
        self.0.set((now, is_running.then(Instant::now)));
    }
}

pub struct Seen {
    pub request: Request,
    pub at: Time,
    pub ended: Time,
}

impl Seen {
    pub fn header(&self, name: &str) -> Option<String> {
        header(&self.request, name)
    }
}

pub fn header(request: &Request, name: &str) -> Option<String> {
    request
        .headers
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| String::from_utf8_lossy(value).into())
}

type Route = Box<dyn Fn(&Request) -> Reply>;

/// Scripted sites. An unknown URL is a 404.
#[derive(Default)]
pub struct Web {
    pub calendar: Rc<Calendar>,
    routes: RefCell<HashMap<String, Route>>,
    pub seen: RefCell<Vec<Seen>>,
    pub is_unplugged: Cell<bool>,
}

impl Web {
    pub fn serve(&self, url: &str, reply: Reply) -> String {
        self.route(url, move |_| reply.clone())
    }

    pub fn route(&self, url: &str, route: impl Fn(&Request) -> Reply + 'static) -> String {
        self.routes.borrow_mut().insert(url.into(), Box::new(route));
        url.into()
    }

    /// The paths of the requests whose URL holds `part`.
    pub fn paths(&self, part: &str) -> Vec<String> {
        self.select(part, |seen| seen.request.url.path().into())
    }

    pub fn select<T>(&self, part: &str, take: impl Fn(&Seen) -> T) -> Vec<T> {
        self.seen.borrow().iter().filter(|seen| seen.request.url.as_str().contains(part)).map(take).collect()
    }

    /// The quiet times between the requests whose URL holds `part`.
    pub fn waits(&self, part: &str) -> Vec<Duration> {
        self.select(part, |seen| (seen.at, seen.ended)).windows(2).map(|pair| pair[1].0.since(pair[0].1)).collect()
    }
}

impl Transport for Web {
    fn send(&self, request: Request) -> LocalBoxFuture<'_, Result<(Head, Body), Failure>> {
        let reply = self.routes.borrow().get(request.url.as_str()).map_or(Reply::status(404), |route| route(&request));
        let reply = if self.is_unplugged.get() { Reply::down() } else { reply };
        let at = self.calendar.now();
        self.seen.borrow_mut().push(Seen { request, at, ended: at + reply.takes });
        Box::pin(reply.deliver())
    }
}
