//! Which sites have written their own text, and how much that makes a story weigh.

use std::collections::HashSet;
use std::time::Duration;

use crate::model::entry::StoredEntry;
use crate::text;
use crate::time::Time;

/// A text is a reprint of another if this share of the shorter one's pairs of words are in both.
const SHARED_BY_A_REPRINT: f32 = 0.75;
/// A shorter summary may be a site's slogan, and tells nothing of who wrote the article.
const LEAST_SUMMARY_PAIRS: usize = 6;
const WORDS_COMPARED: usize = 40;
/// A report loses half its weight in this time.
const HALF_LIFE: Duration = Duration::from_hours(6);

struct Text {
    title: HashSet<u64>,
    summary: HashSet<u64>,
}

impl Text {
    fn of(entry: &StoredEntry) -> Self {
        let title = entry.fields.title.as_deref().map(super::headlines::plain);
        Self { title: word_pairs(title), summary: word_pairs(entry.fields.summary.as_deref()) }
    }

    /// Sites retitle an agency's text, so the summaries decide if both have one.
    fn is_reprint_of(&self, other: &Self) -> bool {
        let has_summaries = self.summary.len().min(other.summary.len()) >= LEAST_SUMMARY_PAIRS;
        let (own, others) = if has_summaries { (&self.summary, &other.summary) } else { (&self.title, &other.title) };
        let shared = own.intersection(others).count();
        shared > 0 && shared as f32 >= SHARED_BY_A_REPRINT * own.len().min(others.len()) as f32
    }
}

fn word_pairs(text: Option<&str>) -> HashSet<u64> {
    let text = text::fold_accents(text.unwrap_or_default()).replace(['\'', '’'], "");
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let words = Vec::from_iter(words.take(WORDS_COMPARED));
    words.windows(2).map(|pair| text::digest(pair.join(" "))).collect()
}

/// Returns the date of each text's first printing.
pub fn first_printings(entries: &[&StoredEntry]) -> Vec<Time> {
    let mut originals: Vec<(Text, Time)> = Vec::new();
    for entry in entries {
        let text = Text::of(entry);
        let date = entry.date();
        match originals.iter_mut().find(|(original, _)| text.is_reprint_of(original)) {
            Some((_, first)) => *first = date.min(*first),
            None => originals.push((text, date)),
        }
    }
    originals.into_iter().map(|(_, date)| date).collect()
}

/// The date that one report would need in order to weigh as much as these together. Stories keep their order by it as
/// time passes, so it can be stored.
pub fn heat(dates: &[Time]) -> Time {
    let Some(&latest) = dates.iter().max() else { return Time::default() };
    let weight: f64 = dates.iter().map(|date| 0.5_f64.powf(latest.since(*date).div_duration_f64(HALF_LIFE))).sum();
    latest + HALF_LIFE.mul_f64(weight.log2())
}
