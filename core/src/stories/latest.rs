//! The **latest** rule: which count stands when reports give different counts of one thing.

use std::collections::BTreeMap;

use super::counts::{Counts, counts};
use super::report::Report;
use crate::languages::{Counted, Language};
use crate::time::Time;

/// When a count was given: by its publisher's date, and then by ours.
type Moment = (Time, Time);

/// Who has given one count of one thing.
#[derive(Default)]
struct Support<'a> {
    /// When each site first gave it.
    sites: BTreeMap<&'a str, Moment>,
    corrected_to: Option<Moment>,
}

impl Support<'_> {
    /// Greater for the count that stands. A count dates from when its second site gave it, so that a late reprint of
    /// an old one does not bring that back.
    fn standing(&self) -> (Option<Moment>, usize, Option<Moment>) {
        let mut moments = Vec::from_iter(self.sites.values().copied());
        moments.sort();
        (moments.get(1).copied().max(self.corrected_to), moments.len(), moments.last().copied())
    }
}

/// The count that stands for each thing about which the reports disagree.
#[derive(Default)]
pub struct Latest(Counts);

impl Latest {
    pub fn of(reports: &[Report]) -> Self {
        let mut given = BTreeMap::<Counted, BTreeMap<u64, Support>>::new();
        for report in reports {
            let moment = (report.recounted.unwrap_or(report.published), report.recounted.unwrap_or(report.first_seen));
            for (&thing, &count) in &report.counts {
                let support = given.entry(thing).or_default().entry(count).or_default();
                support.sites.entry(&report.site).and_modify(|first| *first = moment.min(*first)).or_insert(moment);
                support.corrected_to = support.corrected_to.max(report.recounted.and(Some(moment)));
            }
        }
        let disputed = given.into_iter().filter(|(_, counts)| counts.len() > 1);
        let standing = |(thing, counts): (Counted, BTreeMap<u64, Support>)| {
            Some((thing, counts.into_iter().max_by_key(|(_, support)| support.standing())?.0))
        };
        Self(disputed.filter_map(standing).collect())
    }

    /// Whether a text gives a count that no longer stands.
    pub fn outdates(&self, text: &str, language: &Language) -> bool {
        let is_other = |(thing, count): (&Counted, &u64)| self.0.get(thing).is_some_and(|latest| latest != count);
        !self.0.is_empty() && counts(text, language).iter().any(is_other)
    }

    /// Whether a text gives one of the counts that have taken the place of others.
    pub fn is_given_by(&self, text: &str, language: &Language) -> bool {
        !self.0.is_empty() && counts(text, language).iter().any(|(thing, count)| self.0.get(thing) == Some(count))
    }
}
