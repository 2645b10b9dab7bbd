//! When a source has which warning. Each goes when its cause does.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::warning::Warning;
use crate::parse::{Document, Repair};
use crate::politeness::cadence::Rhythm;
use crate::time::{Time, days};

const ALWAYS_STALE_AFTER: Duration = days(180);
const NEVER_STALE_WITHIN: Duration = days(3);
const USUAL_GAPS_UNTIL_STALE: u32 = 10;
/// A site's clock may be this far ahead of ours before its dates count as lying in the future.
const CLOCK_SLACK: Duration = Duration::from_mins(15);
const USELESS_PAGES_IN_A_ROW: u8 = 3;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Warnings {
    present: BTreeSet<Warning>,
    useless_pages: u8,
    /// The latest date, if it lay in the future and nothing else is wrong with the dates.
    #[serde(default)]
    future_date: Option<Time>,
}

impl Warnings {
    /// Those that one document gives by itself, for `check`.
    pub fn of(document: &Document, wall: Time) -> Self {
        let mut warnings = Self::default();
        warnings.note_document(document, wall);
        let rhythm = Rhythm::of(document.dates().collect(), 0);
        warnings.note_silence(rhythm.newest(), &rhythm, wall);
        warnings
    }

    pub fn iter(&self) -> impl Iterator<Item = Warning> {
        self.present.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.present.is_empty()
    }

    pub fn has(&self, warning: Warning) -> bool {
        self.present.contains(&warning)
    }

    pub fn set(&mut self, warning: Warning, is_present: bool) {
        if is_present {
            self.present.insert(warning);
        } else {
            self.present.remove(&warning);
        }
    }

    /// Takes in the document at the source's own URL.
    pub fn note_document(&mut self, document: &Document, wall: Time) {
        let needed = |repairs: &[Repair]| repairs.iter().any(|repair| document.repairs.contains(repair));
        self.set(Warning::Empty, document.items.is_empty() && document.children.is_empty());
        self.set(Warning::Charset, needed(&[Repair::BadBytes, Repair::TwoEncodings]));
        let is_cut = document.items.iter().any(|item| item.is_cut);
        self.set(Warning::Incomplete, is_cut || needed(&[Repair::BrokenTail, Repair::Limit, Repair::NoLocation]));
        let has_unreadable_date = needed(&[Repair::Date]);
        self.future_date = document.dates().max().filter(|date| *date > wall + CLOCK_SLACK && !has_unreadable_date);
        self.set(Warning::Dates, has_unreadable_date || self.future_date.is_some());
    }

    /// A date that has come is no longer in the future.
    pub fn note_time(&mut self, wall: Time) {
        if self.future_date.take_if(|date| *date <= wall).is_some() {
            self.set(Warning::Dates, false);
        }
    }

    /// Takes in how long ago the newest entry is dated.
    pub fn note_silence(&mut self, newest: Option<Time>, rhythm: &Rhythm, wall: Time) {
        let unusual = rhythm.usual_gap().map_or(Duration::MAX, |gap| gap * USUAL_GAPS_UNTIL_STALE);
        let stale_after = unusual.clamp(NEVER_STALE_WITHIN, ALWAYS_STALE_AFTER);
        self.set(Warning::Stale, newest.is_some_and(|newest| wall.since(newest) > stale_after));
    }

    pub fn note_page(&mut self, is_useful: bool) {
        self.useless_pages = if is_useful { 0 } else { (self.useless_pages + 1).min(USELESS_PAGES_IN_A_ROW) };
        self.set(Warning::Pages, self.useless_pages == USELESS_PAGES_IN_A_ROW);
    }
}
