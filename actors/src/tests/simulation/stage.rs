//! Puts the sites behind the node's transport, and shows the auditor each request.

use std::cell::RefCell;
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use kibar_core::http::{Failure, Head};
use kibar_core::parse::list::Listed;
use kibar_core::time::SECOND;

use super::auditor::{Auditor, Promises, Visit};
use super::sites::{Conditions, Defect, Feed, Sites};
use crate::net::{Body, Request, Transport};
use crate::tests::web::{Calendar, Reply};
use crate::tests::world::World;

/// Ways to make the node break its promises, by meddling between it and the sites.
#[derive(Clone, Copy)]
pub struct Meddling {
    pub request: fn(&mut Request),
    pub reply: fn(&mut Reply),
}

pub const HONEST: Meddling = Meddling { request: |_| {}, reply: |_| {} };

pub struct Stage {
    pub sites: Sites,
    pub auditor: RefCell<Auditor>,
    calendar: Rc<Calendar>,
    meddling: Meddling,
}

impl Stage {
    /// Has the world's node subscribe to the feeds that `is_wanted` takes.
    pub fn set(
        world: &mut World,
        sites: Sites,
        promises: Promises,
        meddling: Meddling,
        is_wanted: fn(&Feed) -> bool,
    ) -> Rc<Self> {
        let auditor = Auditor::new(promises, sites.0.len()).into();
        let calendar = world.web.calendar.clone();
        let stage = Rc::new(Self { sites, auditor, calendar, meddling });
        world.transport = stage.clone();
        let wanted = stage.sites.feeds().filter(|(_, feed)| is_wanted(feed));
        let list = wanted.map(|(url, feed)| Listed {
            url,
            private: feed.defect == Some(Defect::Refused),
            ..Listed::default()
        });
        world.command(async |engine| engine.commands.import(list.collect(), Default::default()).await.unwrap());
        stage
    }
}

impl Transport for Stage {
    fn send(&self, mut request: Request) -> LocalBoxFuture<'_, Result<(Head, Body), Failure>> {
        (self.meddling.request)(&mut request);
        let site = request.url.host_str().unwrap().split('.').next().unwrap().parse().unwrap();
        let path = request.url.path().to_owned();
        let headers =
            request.headers.into_iter().map(|(name, value)| (name.to_lowercase(), String::from_utf8(value).unwrap()));
        let headers = std::collections::HashMap::from_iter(headers);
        let at = self.calendar.now();
        let header = |name| headers.get(name).map(String::as_str);
        let conditions = Conditions { etag: header("if-none-match"), date: header("if-modified-since") };
        let answer = self.sites.answer(site, &path, conditions, at);
        let mut reply = answer.reply.clone();
        // The site sees a stalled connection end when the node hangs up.
        self.auditor.borrow_mut().see(Visit {
            site,
            path,
            headers,
            at,
            ended: at + reply.takes.min(30 * SECOND),
            answer,
        });
        (self.meddling.reply)(&mut reply);
        Box::pin(reply.deliver())
    }
}
