//! The **latest** rule: which count stands when reports give different counts of one thing.

use std::collections::{BTreeMap, BTreeSet};

use super::counts::{Counts, counts};
use super::report::Report;
use crate::languages::{Counted, Language};
use crate::time::Time;

/// When a count was given: by its publisher's date, and then by ours.
type Moment = (Time, Time);

/// Who has given one count of one thing.
#[derive(Default)]
struct Support<'a>(Vec<&'a Report>);

fn moment(report: &Report) -> Moment {
    (report.recounted.unwrap_or(report.published), report.recounted.unwrap_or(report.first_seen))
}

impl Support<'_> {
    fn sites(&self) -> usize {
        BTreeSet::from_iter(self.0.iter().map(|report| &report.site)).len()
    }

    fn corrected_at(&self) -> Option<Moment> {
        self.0.iter().filter(|report| report.recounted.is_some()).map(|report| moment(report)).max()
    }

    /// When a second site gave it. A late reprint of an old count does not move that. One feed can link to any sites, so
    /// it takes a second source too.
    fn confirmed_at(&self) -> Option<Moment> {
        let first = self.0.iter().min_by_key(|report| moment(report))?;
        let others = self.0.iter().filter(|it| it.site != first.site && it.entry.source != first.entry.source);
        others.map(|report| moment(report)).min()
    }

    /// Greater for the count that stands.
    fn standing(&self) -> (Option<Moment>, usize, Option<Moment>) {
        (self.confirmed_at().max(self.corrected_at()), self.sites(), self.0.iter().map(|report| moment(report)).max())
    }
}

/// A few sites that give a far lower count, as in "two Britons among the dead", speak of a part and revise nothing.
fn standing_count(given: &BTreeMap<u64, Support>) -> Option<u64> {
    let is_a_part = |count: u64, support: &Support| {
        let mut far_higher = given.range(count.saturating_mul(2).saturating_add(1)..);
        support.corrected_at().is_none()
            && far_higher.any(|(_, whole)| whole.sites() > support.sites() && whole.confirmed_at().is_some())
    };
    let wholes = given.iter().filter(|(count, support)| !is_a_part(**count, support));
    wholes.max_by_key(|(_, support)| support.standing()).map(|(count, _)| *count)
}

/// The count that stands for each thing about which the reports disagree.
#[derive(Default)]
pub struct Latest(Counts);

impl Latest {
    pub fn of(reports: &[Report]) -> Self {
        let mut given = BTreeMap::<Counted, BTreeMap<u64, Support>>::new();
        for report in reports {
            for (&thing, &count) in &report.counts {
                given.entry(thing).or_default().entry(count).or_default().0.push(report);
            }
        }
        let disputed = given.into_iter().filter(|(_, counts)| counts.len() > 1);
        Self(disputed.filter_map(|(thing, counts)| Some((thing, standing_count(&counts)?))).collect())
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
