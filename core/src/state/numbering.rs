//! Numbering sources, entries and stories so that no id is ever given to a second record.

use serde::{Deserialize, Serialize};

use crate::model::ids::SourceId;
use crate::time::Time;

/// The start of 2026. Counting seconds from here keeps numbers below 2^63 until 2094.
const FIRST_SECOND: i64 = 1_767_225_600;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Numbering {
    pub last_source: u64,
    pub last_story: u64,
    /// Every new number is above this one.
    pub floor: u64,
}

impl Numbering {
    /// Returns the number that follows `last` in any one sequence.
    pub fn after(&self, last: u64) -> u64 {
        last.max(self.floor) + 1
    }

    pub fn next_source(&mut self) -> SourceId {
        self.last_source = self.after(self.last_source);
        SourceId { number: self.last_source }
    }

    /// Skips all numbers that a lost part of this store's history may have used, after a crash or a restore.
    ///
    /// The high half of the floor is the time, so that it passes the floors of that history too. The low half is
    /// random, which keeps apart two copies that skip in the same second.
    pub fn skip_ahead(&mut self, wall: Time, random: u32) {
        let second = (wall.secs() - FIRST_SECOND).clamp(0, i32::MAX.into()) as u64;
        let high = second.max((self.floor >> 32) + 1);
        self.floor = high << 32 | u64::from(random >> 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::HOUR;

    const NOW: Time = Time::from_secs(FIRST_SECOND + 1000);

    #[test]
    fn a_copy_that_skips_ahead_passes_all_that_the_original_has_numbered_since() {
        let mut original = Numbering::default();
        assert_eq!(original.next_source().number, 1);
        let mut copy = original;
        original.skip_ahead(NOW, u32::MAX);
        let used = original.next_source();
        copy.skip_ahead(NOW + HOUR, 0);
        assert!(copy.next_source().number > used.number + 1_000_000_000);
    }

    #[test]
    fn numbers_rise_even_when_the_clock_has_gone_back() {
        let mut numbering = Numbering::default();
        numbering.skip_ahead(NOW, u32::MAX);
        let before = numbering.after(0);
        numbering.skip_ahead(Time::default(), 0);
        assert!(numbering.after(0) > before + 1_000_000_000);
    }
}
