//! The stories actor. It follows the change sequence on a thread of its own, so crawling never waits for it.

mod endpoint;
mod model;
mod services;
mod worker;

use std::rc::Rc;
use std::time::Duration;

use actix::{Actor, AsyncContext, Context, Handler, Message, ResponseFuture, WrapFuture};
use kibar_core::cluster::lease::Lease;
use kibar_core::model::mode::Mode;
use model::Model;
pub use services::StoryServices;
use tokio::sync::Mutex;
use worker::StoryWorker;

use crate::error::Result;
use crate::net::Transport;
use crate::shutdown::Shutdown;

/// Entries that arrive together are grouped together, which is cheaper and groups them better.
const GATHER_FOR: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Stories {
    services: StoryServices,
    shutdown: Shutdown,
    worker: Rc<Mutex<StoryWorker>>,
    model: Option<Rc<Model>>,
}

/// Answers when all that is stored has been grouped and briefed, as far as the model's budget goes.
#[derive(Message)]
#[rtype(result = "Result<()>")]
pub struct Finish;

impl Stories {
    pub fn new(services: StoryServices, shutdown: Shutdown, transport: Rc<dyn Transport>) -> Self {
        let model = Model::new(services.clone(), transport).map(Rc::new);
        let worker = Rc::new(Mutex::new(StoryWorker::new(services.clone(), model.clone())));
        Self { services, shutdown, worker, model }
    }
}

impl Actor for Stories {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        if self.services.settings.mode != Mode::Serve {
            return;
        }
        let Self { services, shutdown, worker, model } = self.clone();
        let work = async move || {
            let group = async {
                let mut summary = services.store.watch();
                // Another node may have made stories since this one last did.
                worker.lock().await.forget();
                while let Some(seq) = shutdown.on_error(worker.lock().await.catch_up().await)
                    && summary.wait_for(|summary| summary.seq > seq).await.is_ok()
                {
                    tokio::time::sleep(GATHER_FOR).await;
                }
            };
            let ask_model = async {
                if let Some(model) = &model {
                    shutdown.on_error(model.serve().await);
                }
            };
            tokio::join!(group, ask_model);
        };
        let share = self.services.share.clone();
        ctx.spawn(async move { share.perform(Lease::STORIES, work).await }.into_actor(self));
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
