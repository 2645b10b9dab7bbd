//! The loader actor. It waits for the store on a thread of its own, so that the scheduler and the hosts, which keep
//! time, never do. The questions that are asked at about the same time share their trips to the store.

use std::sync::{Arc, Mutex};

use actix::{Actor, Addr, ArbiterHandle, Context, Handler, Message};
use futures_util::FutureExt;
use kibar_core::state::{Loaded, Tables};
use kibar_store::locked;
use tokio::sync::oneshot;

use crate::error::{Error, Result};
use crate::node::Node;
use crate::observe::panics;

/// Sends its answer and returns `Ok`, once the rows that it needs are loaded.
type Question = Box<dyn FnMut(&Tables) -> Loaded<()> + Send>;

pub struct LoaderActor {
    node: Arc<Node>,
}

#[derive(Message)]
#[rtype(result = "()")]
struct Work(Box<Step>);

type Step = dyn FnOnce(&Node) -> Result<()> + Send;

impl Actor for LoaderActor {
    type Context = Context<Self>;
}

impl Handler<Work> for LoaderActor {
    type Result = ();

    fn handle(&mut self, Work(work): Work, _: &mut Context<Self>) {
        let done = panics::contained("loader", "", || work(&self.node));
        self.node.shutdown.on_error(done.unwrap_or_else(|| Err(Error::Store("the loader actor panicked".into()))));
    }
}

/// An answer is `None` if the store has failed. The run then ends, or the node lets go of all its hosts.
#[derive(Clone)]
pub struct Loader {
    actor: Addr<LoaderActor>,
    questions: Arc<Mutex<Vec<Question>>>,
}

impl Loader {
    pub fn start(node: Arc<Node>, thread: &ArbiterHandle) -> Self {
        Self { actor: LoaderActor::start_in_arbiter(thread, |_| LoaderActor { node }), questions: Arc::default() }
    }

    /// The work is done whether or not its answer is awaited, after all work that was given before.
    pub fn run<T, W>(&self, work: W) -> impl Future<Output = Option<T>> + use<T, W>
    where
        T: Send + 'static,
        W: FnOnce(&Node) -> Result<T> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        self.actor.do_send(Work(Box::new(|node| work(node).map(|value| _ = reply.send(value)))));
        answer.map(|answer| answer.ok())
    }

    pub fn read<T, Q>(&self, mut question: Q) -> impl Future<Output = Option<T>> + use<T, Q>
    where
        T: Send + 'static,
        Q: FnMut(&Tables) -> Loaded<T> + Send + 'static,
    {
        let (reply, answer) = oneshot::channel();
        let mut reply = Some(reply);
        let mut questions = locked(&self.questions);
        questions.push(Box::new(move |tables| {
            let value = question(tables)?;
            if let Some(reply) = reply.take() {
                let _ = reply.send(value);
            }
            Ok(())
        }));
        if questions.len() == 1 {
            // A new task runs after the hosts that are ready now, which can so add their questions.
            let Self { actor, questions } = self.clone();
            actix::spawn(async move { actor.do_send(Work(Box::new(move |node| answer_all(node, &questions)))) });
        }
        answer.map(|answer| answer.ok())
    }
}

fn answer_all(node: &Node, questions: &Mutex<Vec<Question>>) -> Result<()> {
    let mut unanswered = std::mem::take(&mut *locked(questions));
    Ok(node.store.read(|tables| {
        unanswered.retain_mut(|question| question(tables).is_err());
        Ok(())
    })?)
}
