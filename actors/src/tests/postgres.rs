//! The actors as a node of a cluster, in real time. Run under `pg_virtualenv`.

use std::task::Poll;

use actix::Addr;
use kibar_core::config::Config;
use kibar_core::parse::list::Listed;
use tokio::time::timeout;

use super::*;
use crate::crawl::scheduler::{Order, Scheduler};
use crate::environment::Environment;
use crate::{Engine, Folder};

/// Repeats the coordinator's order before any host can answer it, as happens on a busy node.
async fn keep_ordering_to_let_go(scheduler: Addr<Scheduler>) {
    std::future::poll_fn(|context| {
        scheduler.do_send(Order::LetGo);
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_busy_node_hands_back_the_shard_of_a_running_host() {
    let world = World::new("");
    world.robots("a.test", "User-agent: *\nCrawl-delay: 60");
    let source = Listed { url: world.web.serve("http://a.test/feed", feed("")), ..Listed::default() };
    let settings = format!("storage.url = '{}'", world::new_database());
    let config = Config::parse(&world::with_test_defaults(&settings)).unwrap();
    let data = tempfile::tempdir().unwrap();
    actix::System::new().block_on(async {
        let folder = Folder::lock(data.path()).unwrap().unwrap();
        let real = Environment::real(&config, folder, Mode::Serve).await.unwrap();
        let cluster = real.leases.cluster().unwrap().clone();
        let environment = Environment { transport: world.transport.clone(), network: None, ..real };
        let engine = Engine::start(config, Mode::Serve, environment).unwrap();
        engine.commands.import(vec![source], Default::default()).await.unwrap();
        engine.lifecycle.crawl(false).await.unwrap();
        while world.web.paths("robots.txt").is_empty() {
            sleep(Duration::from_millis(10)).await;
        }

        let orders = actix::spawn(keep_ordering_to_let_go(engine.lifecycle.crawl.scheduler.clone()));
        let handed_back = timeout(30 * SECOND, cluster.hand_back_shards()).await;
        orders.abort();
        assert!(handed_back.is_ok());
        assert_eq!(cluster.state().shards(), 0);
        engine.lifecycle.stop().await.unwrap();
    });
}
