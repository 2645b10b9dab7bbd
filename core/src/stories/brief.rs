//! When a story gets a brief, and the brief that needs no model: three sentences from its sources.

use std::collections::{BTreeSet, HashMap};

use super::headlines::{after_its_title, is_bait, plain, sentences};
use super::numbers;
use super::report::Report;
use super::terms::{Term, terms};
use crate::languages::Language;
use crate::model::records::{Brief, BriefMethod};
use crate::text;

pub(crate) const SITES_FOR_A_BRIEF: usize = 3;
pub(crate) const BULLET_CHARS: usize = 240;
/// How much a sentence's likeness to one that is already chosen counts against it.
const REDUNDANCY_WEIGHT: f32 = 3.0;

/// A bullet must bring this many terms that those before it lack, and they must be this share of its own.
const LEAST_NEW_TERMS: usize = 2;
const LEAST_NEW_SHARE: f32 = 0.5;
/// A sentence that has this share of a bullet's terms says it again, whatever it adds.
const RESTATED_SHARE: f32 = 0.7;
/// A headline is written to be opened, and a summary's sentence to inform.
const HEADLINE_WORTH: f32 = 0.6;
const SENTENCES_PER_SUMMARY: usize = 3;
/// The most central sentence may say so much that no two others add to it, so some more are tried as the first.
const OPENINGS_TRIED: usize = 8;

/// Whether a story that `sites` cover needs a brief, when its last one was made for `briefed_sites`.
pub fn is_due(sites: usize, briefed_sites: u32) -> bool {
    let briefed = briefed_sites as usize;
    sites >= SITES_FOR_A_BRIEF.max(briefed + 2).max(briefed * 3 / 2)
}

struct Sentence<'a> {
    text: &'a str,
    terms: BTreeSet<Term>,
    numbers: Vec<f64>,
    /// How much of what it says the other sentences say too.
    centrality: f32,
}

impl<'a> Sentence<'a> {
    fn of(text: &'a str, language: &Language) -> Self {
        // "Dead" and "lost their lives" are one fact, so the words for counted things are nothing new.
        let folded = text::fold(text);
        let counts_nothing = |word: &&str| !language.counted.iter().any(|(_, words)| words.has(word));
        let telling = Vec::from_iter(folded.split([' ', ',', '.']).filter(counts_nothing)).join(" ");
        Self {
            text,
            terms: terms(&telling).into_iter().collect(),
            numbers: numbers::values(text, language),
            centrality: 0.0,
        }
    }

    fn new_terms(&self, chosen: &[&Self]) -> usize {
        self.terms.iter().filter(|term| !chosen.iter().any(|other| other.terms.contains(term))).count()
    }

    fn restates(&self, other: &Self) -> bool {
        self.terms.intersection(&other.terms).count() as f32 >= RESTATED_SHARE * other.terms.len() as f32
    }

    fn repeats_a_number_of(&self, other: &Self) -> bool {
        self.numbers.iter().any(|number| other.numbers.contains(number))
    }

    /// A number may come again beside something new, but one that all three give shows them to be one fact.
    fn adds_to(&self, chosen: &[&Self]) -> bool {
        let new_terms = self.new_terms(chosen);
        new_terms >= LEAST_NEW_TERMS
            && new_terms as f32 >= LEAST_NEW_SHARE * self.terms.len() as f32
            && !chosen.iter().any(|other| self.restates(other))
            && chosen.iter().filter(|other| self.repeats_a_number_of(other)).count() < 2
    }

    fn worth_after(&self, chosen: &[&Self]) -> f32 {
        let repeated = 1.0 - self.new_terms(chosen) as f32 / self.terms.len() as f32;
        let repeats_a_number = chosen.iter().any(|other| self.repeats_a_number_of(other));
        self.centrality - REDUNDANCY_WEIGHT * (repeated.powi(2) + f32::from(repeats_a_number))
    }
}

/// Three sentences that are central to the story and unlike each other. `None` if the sources say fewer things.
pub fn extract(reports: &[Report], language: &Language) -> Option<Brief> {
    let candidates = most_central_first(reports, language);
    let chosen = candidates.iter().take(OPENINGS_TRIED).find_map(|opening| {
        let mut chosen = vec![opening];
        while chosen.len() < 3 {
            let adding = candidates.iter().rev().filter(|sentence| sentence.adds_to(&chosen));
            chosen.push(adding.max_by(|a, b| a.worth_after(&chosen).total_cmp(&b.worth_after(&chosen)))?);
        }
        Some(chosen)
    })?;
    let bullets = Vec::from_iter(chosen.iter().map(|sentence| sentence.text.to_owned()));
    Some(Brief { bullets: bullets.try_into().ok()?, method: BriefMethod::Extract })
}

fn most_central_first<'a>(reports: &'a [Report], language: &Language) -> Vec<Sentence<'a>> {
    let said = reports.iter().flat_map(|report| {
        let summary = after_its_title(report.summary.as_deref().unwrap_or_default(), &report.title);
        let summary = sentences(summary).take(SENTENCES_PER_SUMMARY);
        [report.title.as_str()].into_iter().chain(summary.map(plain))
    });
    let usable = said.filter(|text| !is_bait(text) && text.chars().count() <= BULLET_CHARS);
    let mut candidates = Vec::from_iter(usable.map(|text| Sentence::of(text, language)));
    candidates.retain(|sentence| sentence.terms.len() >= LEAST_NEW_TERMS);
    let mut uses = HashMap::<Term, f32>::new();
    for term in candidates.iter().flat_map(|sentence| &sentence.terms) {
        *uses.entry(*term).or_default() += 1.0;
    }
    for sentence in &mut candidates {
        let shared: f32 = sentence.terms.iter().map(|term| uses[term] - 1.0).sum();
        let worth = if sentence.text.ends_with('.') { 1.0 } else { HEADLINE_WORTH };
        sentence.centrality = worth * shared / (sentence.terms.len() as f32).sqrt();
    }
    let greatest = candidates.iter().map(|sentence| sentence.centrality).fold(1.0, f32::max);
    candidates.iter_mut().for_each(|sentence| sentence.centrality /= greatest);
    candidates.sort_by(|a, b| b.centrality.total_cmp(&a.centrality));
    candidates
}

/// Whether none of a model's bullets merely rewords another.
pub(super) fn say_different_things(bullets: &[String; 3], language: &Language) -> bool {
    let [a, b, c] = bullets.each_ref().map(|bullet| Sentence::of(bullet, language));
    let is_new = |sentence: &Sentence, others: [&Sentence; 2]| {
        let has_own_number = sentence.numbers.iter().any(|it| others.iter().all(|other| !other.numbers.contains(it)));
        has_own_number
            || others.iter().all(|other| !sentence.terms.is_subset(&other.terms) || sentence.terms.is_empty())
    };
    a.text != b.text && a.text != c.text && b.text != c.text && is_new(&b, [&a, &c]) && is_new(&c, [&a, &b])
}
