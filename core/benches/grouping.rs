//! What one more headline costs while the window fills to 100,000.

use std::time::Instant;

use kibar_core::model::entry::{EntryFields, StoredEntry};
use kibar_core::model::ids::EntryId;
use kibar_core::stories::{Grouper, Headline};
use kibar_core::text::digest;
use kibar_core::time::Time;

/// Words of a vocabulary of 50,000, with Zipf's frequencies.
fn words(seed: u64, count: u64) -> String {
    let rank = |n: u64| 50_000_f64.powf(digest((seed * 100 + n).to_le_bytes()) as f64 / u64::MAX as f64) as u64;
    (0..count).map(|n| format!("w{:x} ", rank(n))).collect()
}

fn main() {
    let mut grouper = Grouper::new(0);
    let now = Time::from_secs(1_700_000_000);
    for ten_thousands in 1..=10 {
        let began = Instant::now();
        for number in (ten_thousands - 1) * 10_000..ten_thousands * 10_000 {
            // Every other headline shares six words with four others.
            let event = if number % 2 == 0 { number / 10 * 10 } else { number };
            let title = words(event, 6) + &words(number + 1_000_000, 3);
            let summary = words(number + 2_000_000, 24);
            let id = EntryId { source: 1, number };
            let fields = EntryFields { title: Some(title), summary: Some(summary), ..EntryFields::default() };
            let entry = StoredEntry::new(id, fields.into(), now);
            grouper.add(Vec::from_iter(Headline::of(&entry, now)));
            grouper.take_grown();
        }
        println!("{} entries: {} µs each", grouper.size(), began.elapsed().as_micros() / 10_000);
    }
}
