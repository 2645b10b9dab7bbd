//! Items that are written as they were last time are not read again, and that changes no result.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;
use crate::outcome::reading::{KnownEntries, PreviousReading};
use crate::state::WritesEntries;

impl Case {
    fn parse_skipping(&mut self, id: SourceId, items: &str) -> Parsed {
        let previous = PreviousReading::of_poll(self.source(id));
        let known = self.apply(|state, _| KnownEntries::of(state, &previous, 100));
        self.parse(id, items, &known.skippable())
    }

    /// Returns how many items were skipped.
    fn poll_skipping(&mut self, id: SourceId, items: &str) -> usize {
        let parsed = self.parse_skipping(id, items);
        let skipped = parsed.document().unwrap().items.iter().filter(|item| item.is_skipped()).count();
        self.conclude(id, 200, parsed);
        skipped
    }
}

fn subscribed() -> (Case, SourceId) {
    let mut case = Case::new("policy.pages = 'never'");
    let id = case.subscribe(FEED, "");
    (case, id)
}

fn items(numbers: std::ops::Range<u8>) -> String {
    numbers.map(|number| format!("<item><title>{number}</title><link>/{number}</link></item>")).collect()
}

#[test]
fn only_new_items_are_read_unless_what_they_inherit_has_changed() {
    let (mut case, id) = subscribed();
    assert_eq!(case.poll_skipping(id, &items(0..5)), 0);
    assert_eq!(case.poll_skipping(id, &format!("<lastBuildDate>now</lastBuildDate>{}", items(1..6))), 4);
    assert_eq!(case.poll_skipping(id, &format!("<language>tr</language>{}", items(1..6))), 0);
    case.config = Config::parse("policy.zone = '+03:00'").unwrap();
    assert_eq!(case.poll_skipping(id, &format!("<language>tr</language>{}", items(1..6))), 0);
    assert_eq!(case.entries().len(), 6);
}

#[test]
fn a_skipped_item_whose_entry_has_gone_meanwhile_comes_with_the_next_poll() {
    let (mut case, id) = subscribed();
    case.poll_skipping(id, &items(0..2));
    let parsed = case.parse_skipping(id, &items(0..3));
    case.apply(|state, _| {
        state.entries_mut().delete(id.entry(1));
        state.fingerprints_mut().delete(id.entry(1));
        Ok(())
    });
    case.conclude(id, 200, parsed);
    assert_eq!((case.entries().len(), case.source(id).reading.validators.body_digest), (2, 0));
    assert_eq!(case.poll_skipping(id, &items(0..3)), 2);
    assert_eq!(case.entries().len(), 3);
}

/// An item that may share any of its keys with another.
fn item() -> impl Strategy<Value = String> {
    let element = |form: &'static str, values: &'static str| {
        let written = move |value: &str| if value == "-" { String::new() } else { form.replace("{}", value) };
        select(Vec::from_iter(values.split(' ').map(written)))
    };
    let elements = vec![
        element("<guid>{}</guid>", "- - - a b c d e f g h i j k l m n"),
        element("<link>/{}</link>", "- a b c d e f g h i j k l m n a#x b?utm_x=1"),
        element("<title>{}</title>", "- A B C D E F G H &nbsp;I"),
        element("<pubDate>2024-03-{}</pubDate>", "- - 01 01T10:00 02T10:00 03T10:00 04T10:00 05T10:00 06T10:00 never"),
        element("<description>{}</description>", "- s t &lt;img/src=i>"),
        element("<enclosure url='{}' type='audio/mpeg'/>", "- - - e"),
        element("<dc:creator>{}</dc:creator>", "- Ada Ada Ada Can"),
    ];
    elements.prop_map(|elements| format!("<item>{}</item>", elements.concat()))
}

/// A head, and the places of its items in the pool.
fn document() -> impl Strategy<Value = (&'static str, Vec<usize>)> {
    let changes = [
        "<language>tr</language>",
        "<itunes:author>Eda</itunes:author>",
        "<itunes:explicit>yes</itunes:explicit>",
        "</channel><channel xml:base='/other/'>",
    ];
    (prop_oneof![4 => Just(""), 1 => select(changes.to_vec())], vec(0..7_usize, 0..5))
}

#[test]
fn skipping_never_gives_another_result_than_reading_everything() {
    let config =
        ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() };
    let skipped = std::cell::Cell::new(0);
    let run = proptest::test_runner::TestRunner::new(config).run(
        &(vec(item(), 7), vec(document(), 2..8)),
        |(pool, documents)| {
            let (mut reading, id) = subscribed();
            let (mut skipping, _) = subscribed();
            for (head, places) in documents {
                let items = String::from_iter(places.iter().map(|place| pool[*place].as_str()));
                let body = format!("{head}{items}");
                reading.poll_with(id, 200, &body);
                skipped.update(|count| count + skipping.poll_skipping(id, &body));
                prop_assert_eq!(skipping.state.entries.in_memory(..), reading.state.entries.in_memory(..));
                prop_assert_eq!(skipping.state.fingerprints.in_memory(..), reading.state.fingerprints.in_memory(..));
                prop_assert_eq!(skipping.source(id), reading.source(id));
                reading.pass(Duration::from_hours(1));
                skipping.pass(Duration::from_hours(1));
            }
            Ok(())
        },
    );
    run.unwrap();
    assert!(skipped.get() > 300, "only {} items were skipped", skipped.get());
}
