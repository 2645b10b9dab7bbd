use std::collections::BTreeMap;

use kibar_core::model::ids::Cursor;
use kibar_core::model::records::{Line, Record};
use kibar_core::parse::list::Listed;

use super::*;
use crate::{Engine, Error, Export};

#[derive(Default)]
struct Consumer {
    records: BTreeMap<String, Line>,
    cursor: Option<Cursor>,
}

impl Consumer {
    fn apply(&mut self, line: Line) {
        let id = match &line.record {
            Record::Cursor { cursor } => return self.cursor = Some(*cursor),
            Record::Delete(delete) => return drop(self.records.remove(&delete.id)),
            Record::Entry(entry) => {
                assert!(self.records.contains_key(&entry.source.to_string()), "{} came before its source", entry.id);
                entry.id.to_string()
            }
            Record::Source(source) => source.id.to_string(),
            Record::Subscription(subscription) => {
                assert!(self.records.contains_key(&subscription.source.to_string()), "{} came early", subscription.id);
                subscription.id.to_string()
            }
            Record::Icon(icon) => icon.id.to_string(),
            Record::Story(story) => story.id.to_string(),
        };
        self.records.insert(id, line);
    }

    async fn catch_up(&mut self, engine: &Engine) {
        engine.reads.export(self.cursor, None).await.unwrap().for_each(|line| self.apply(line.unwrap()));
    }
}

/// Publishes, edits, renames or removes something.
async fn disturb(world: &World, engine: &Engine, random: &mut fastrand::Rng) {
    let url = format!("http://{}.test/feed", random.u8(..6));
    let reference = random.bool().then(|| format!("user-{}", random.u8(..3)));
    if random.u8(..6) == 0 {
        return drop(engine.commands.remove(url, reference.map_or(Leaver::Everyone, Leaver::Ref)).await);
    }
    let items: String = (0..random.u8(..90))
        .map(|_| item(&format!("Storm {0} ferry {0}", 10 + random.u8(..30)), &format!("/{}", random.u8(..))))
        .collect();
    world.web.serve(&url, feed(&format!("<title>{}</title>{items}", random.u8(..3))));
    world.web.serve(&url.replace("feed", "favicon.ico"), Reply::ok([b"GIF89a", &[random.u8(..2)][..]].concat()));
    let listed = Listed { url: url.clone(), tags: vec![format!("tag {}", random.u8(..3))], ..Listed::default() };
    engine.commands.import(vec![listed], ImportOptions { reference, is_private: false }).await.unwrap();
    engine.commands.refresh(url, Default::default()).await.unwrap();
    sleep(Duration::from_secs(random.u64(..40_000))).await;
}

#[test]
fn exports_taken_at_random_moments_during_writes_add_up_to_the_nodes_data() {
    for seed in 0..3 {
        let world =
            World::new("storage.keep = '1d'\npolicy.icons = true\npolicy.interval = '6h'\nstories.enabled = true");
        let mut random = fastrand::Rng::with_seed(seed);
        let mut consumer = Consumer::default();
        let mut whole = Consumer::default();
        world.serve(async |engine| {
            let mut open: Option<Export> = None;
            for _ in 0..50 {
                disturb(&world, engine, &mut random).await;
                let mut export = match open.take() {
                    Some(export) => export,
                    None => {
                        engine.reads.export(consumer.cursor, random.bool().then(|| random.usize(1..200))).await.unwrap()
                    }
                };
                let wanted = random.usize(1..150);
                let read = export.by_ref().take(wanted).map(|line| consumer.apply(line.unwrap())).count();
                open = (read == wanted).then_some(export);
            }
            open.into_iter().flatten().for_each(|line| consumer.apply(line.unwrap()));
        });
        world.command(async |engine| (consumer.catch_up(engine).await, whole.catch_up(engine).await));
        assert!(consumer.records == whole.records && whole.records.len() > 20, "seed {seed}");
    }
}

#[test]
fn a_cursor_older_than_the_kept_deletions_is_refused_but_a_fresh_start_in_pages_is_not() {
    let world = World::new("");
    let mut old = Consumer::default();
    world.feeds("a.test", 3);
    world.serve(async |engine| {
        sleep(MINUTE).await;
        old.catch_up(engine).await;
        engine.commands.remove("s3".into(), Leaver::Everyone).await.unwrap();
        sleep(29 * DAY).await;
        assert!(engine.reads.export(old.cursor, None).await.is_ok());
        sleep(2 * DAY).await;
        assert!(matches!(engine.reads.export(old.cursor, None).await, Err(Error::StaleCursor(_))));
        let mut new = Consumer::default();
        for _ in 0..4 {
            engine.reads.export(new.cursor, Some(1)).await.unwrap().for_each(|line| new.apply(line.unwrap()));
        }
        assert_eq!(new.records.len(), 2);
    });
}
