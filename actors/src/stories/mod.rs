//! The stories actor. It follows the change sequence on a thread of its own, so crawling never waits for it.

mod desk;
mod model;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, Message, ResponseFuture, WrapFuture};
use desk::StoryWorker;
use model::Model;
use tokio::sync::Mutex;

use crate::error::Result;
use crate::net::Transport;
use crate::node::{Mode, Node};
use crate::storage::Writer;

/// Entries that arrive together are grouped together, which is cheaper and groups them better.
const GATHER_FOR: Duration = Duration::from_secs(2);

pub struct Stories {
    node: Arc<Node>,
    desk: Rc<Mutex<StoryWorker>>,
    model: Option<Rc<Model>>,
}

/// Answers when all that is stored has been grouped and briefed, as far as the model's budget goes.
#[derive(Message)]
#[rtype(result = "Result<()>")]
pub struct Finish;

impl Stories {
    pub fn new(node: Arc<Node>, writer: Writer, transport: Option<Rc<dyn Transport>>) -> Self {
        let model = transport.and_then(|transport| Model::new(node.clone(), writer.clone(), transport)).map(Rc::new);
        Self { desk: Rc::new(StoryWorker::new(node.clone(), writer, model.clone()).into()), node, model }
    }
}

impl Actor for Stories {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        if self.node.mode != Mode::Serve {
            return;
        }
        let (node, desk) = (self.node.clone(), self.desk.clone());
        let follow = async move {
            let mut meta = node.store.watch();
            while let Some(seq) = node.or_fail(desk.lock().await.catch_up().await)
                && meta.wait_for(|meta| meta.seq > seq).await.is_ok()
            {
                tokio::time::sleep(GATHER_FOR).await;
            }
        };
        ctx.spawn(follow.into_actor(self));
        if let Some(model) = self.model.clone() {
            let node = self.node.clone();
            ctx.spawn(async move { _ = node.or_fail(model.serve().await) }.into_actor(self));
        }
    }
}

impl Handler<Finish> for Stories {
    type Result = ResponseFuture<Result<()>>;

    fn handle(&mut self, _: Finish, _: &mut Context<Self>) -> Self::Result {
        let (desk, model) = (self.desk.clone(), self.model.clone());
        Box::pin(async move {
            desk.lock().await.catch_up().await?;
            match model {
                Some(model) => model.work_off().await.map(drop),
                None => Ok(()),
            }
        })
    }
}
