//! The stories actor. It follows the change sequence on a thread of its own, so crawling never waits for it.

mod endpoint;
mod model;

mod worker;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, Message, ResponseFuture, WrapFuture};
use kibar_core::cluster::lease::Lease;
use kibar_core::time::HOUR;
use model::Model;
use tokio::sync::Mutex;
use worker::StoryWorker;

use crate::crawl::writer::Writer;
use crate::error::Result;
use crate::net::Transport;
use crate::node::Node;

/// Entries that arrive together are grouped together, which is cheaper and groups them better.
const GATHER_FOR: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Stories {
    node: Arc<Node>,
    worker: Rc<Mutex<StoryWorker>>,
    model: Option<Rc<Model>>,
}

/// Answers when all that is stored has been grouped and briefed, as far as the model's budget goes.
#[derive(Message)]
#[rtype(result = "Result<()>")]
pub struct Finish;

impl Stories {
    pub fn new(node: Arc<Node>, writer: Writer, transport: Rc<dyn Transport>) -> Self {
        let model = Model::new(node.clone(), writer.clone(), transport).map(Rc::new);
        let worker = Rc::new(Mutex::new(StoryWorker::new(node.clone(), writer, model.clone())));
        Self { node, worker, model }
    }
}

impl Actor for Stories {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        if !self.node.is_serving() {
            return;
        }
        let Self { node, worker, model } = self.clone();
        let work = async move || {
            let group = async {
                let mut summary = node.store.watch();
                // Another node may have made stories since this one last did.
                worker.lock().await.forget();
                while let Some(seq) = node.shutdown.on_error(worker.lock().await.catch_up().await) {
                    // What a robots.txt says takes no `seq`, so the open stories are looked at hourly in any case.
                    let _ = tokio::time::timeout(HOUR, summary.wait_for(|summary| summary.seq > seq)).await;
                    tokio::time::sleep(GATHER_FOR).await;
                }
            };
            let ask_model = async {
                if let Some(model) = &model {
                    node.shutdown.on_error(model.serve().await);
                }
            };
            tokio::join!(group, ask_model);
        };
        let leases = self.node.leases.clone();
        ctx.spawn(async move { leases.perform(Lease::STORIES, work).await }.into_actor(self));
    }
}

impl Handler<Finish> for Stories {
    type Result = ResponseFuture<Result<()>>;

    fn handle(&mut self, _: Finish, _: &mut Context<Self>) -> Self::Result {
        let worker = self.worker.clone();
        let model = self.model.clone();
        Box::pin(async move {
            worker.lock().await.catch_up().await?;
            match model {
                Some(model) => model.work_off().await.map(drop),
                None => Ok(()),
            }
        })
    }
}
