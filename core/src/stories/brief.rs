//! When a story gets a brief, and the brief that needs no model: three sentences from its sources.

use std::collections::{BTreeSet, HashMap};

use super::report::Report;
use super::terms::{Term, terms};
use crate::model::records::{Brief, BriefMethod};
use crate::text;

pub(crate) const SITES_FOR_A_BRIEF: usize = 3;
pub(crate) const BULLET_CHARS: usize = 240;
/// How much a sentence's likeness to one that is already chosen counts against it.
const REDUNDANCY_WEIGHT: f32 = 3.0;

/// Whether a story that `sites` cover needs a brief, when its last one was made for `briefed_sites`.
pub fn is_due(sites: usize, briefed_sites: u32) -> bool {
    let briefed = briefed_sites as usize;
    sites >= SITES_FOR_A_BRIEF.max(briefed + 2).max(briefed * 3 / 2)
}

/// The whole sentences of a summary. A full stop after a number or an abbreviation ends none.
fn sentences(summary: &str) -> impl Iterator<Item = &str> {
    let is_end = |&(at, mark): &(usize, &str)| {
        let word = summary[..at].rsplit(' ').next().unwrap_or_default();
        let after = &summary[at + 1..];
        let is_abbreviation = word.contains('.') || word.chars().count() <= 4 && !word.starts_with(char::is_lowercase);
        after.is_empty()
            || after.strip_prefix(' ').is_some_and(|next| !next.starts_with(char::is_lowercase))
                && (mark != "." || !is_abbreviation)
    };
    let ends = summary.match_indices(['.', '!', '?']).filter(is_end).map(|(at, _)| at + 1);
    ends.scan(0, |start, end| Some(summary[std::mem::replace(start, end)..end].trim()))
        .filter(|sentence| !sentence.ends_with("..."))
}

/// Three sentences that are central to the story and unlike each other. `None` if the sources say fewer things.
pub fn extract(reports: &[Report]) -> Option<Brief> {
    let said = reports.iter().flat_map(|report| {
        [report.title.as_str()].into_iter().chain(report.summary.iter().flat_map(|summary| sentences(summary).take(3)))
    });
    let mut candidates: Vec<(&str, BTreeSet<Term>)> =
        said.map(|sentence| (sentence, terms(sentence).into_iter().collect())).collect();
    candidates.retain(|(sentence, terms)| terms.len() >= 2 && !sentence.contains("://"));
    let mut uses = HashMap::<Term, f32>::new();
    candidates.iter().flat_map(|(_, terms)| terms).for_each(|term| *uses.entry(*term).or_default() += 1.0);
    let centrality =
        |terms: &BTreeSet<Term>| terms.iter().map(|term| uses[term] - 1.0).sum::<f32>() / (terms.len() as f32).sqrt();
    let most_central = candidates.iter().map(|(_, terms)| centrality(terms)).fold(1.0, f32::max);

    let mut chosen: Vec<(&str, BTreeSet<Term>)> = Vec::new();
    for _ in 0..3 {
        let worth = |(_, terms): &(&str, BTreeSet<Term>)| {
            let overlaps = chosen
                .iter()
                .map(|(_, other)| terms.intersection(other).count() as f32 / terms.len().min(other.len()) as f32);
            centrality(terms) / most_central - REDUNDANCY_WEIGHT * overlaps.fold(0.0, f32::max).powi(2)
        };
        let best = candidates.iter().rev().max_by(|a, b| worth(a).total_cmp(&worth(b)))?.clone();
        candidates.retain(|(sentence, _)| {
            text::fold(sentence).trim_end_matches('.') != text::fold(best.0).trim_end_matches('.')
        });
        chosen.push(best);
    }
    let bullets: Vec<_> = chosen.into_iter().filter_map(|(sentence, _)| text::line(sentence, BULLET_CHARS)).collect();
    Some(Brief { bullets: bullets.try_into().ok()?, method: BriefMethod::Extract })
}
