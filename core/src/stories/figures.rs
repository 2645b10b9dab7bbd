//! The figures that a text states.

use std::collections::HashSet;

use crate::text;

/// Numbers without their separators, and words of magnitude.
pub fn figures(text: &str) -> HashSet<String> {
    let text = text::fold(text);
    let numbers =
        text.split(|c: char| !c.is_numeric() && !".,".contains(c)).map(|number| number.trim_matches(['.', ',']));
    // 1,200 and 1.200 are 1200, but 1.2 is not 12.
    let plain = |number: &str| match number.split(['.', ',']).skip(1).all(|group| group.len() == 3) {
        true => number.replace(['.', ','], ""),
        false => number.replace(',', "."),
    };
    let magnitudes = ["thousand", "million", "billion", "trillion", "milyon", "milyar", "trilyon"]
        .into_iter()
        .filter(|word| text.contains(word));
    numbers.filter(|number| !number.is_empty()).map(plain).chain(magnitudes.map(String::from)).collect()
}

/// Whether each of two titles gives a figure that the other does not.
pub fn are_in_conflict(title: &str, other_title: &str) -> bool {
    let own = figures(title);
    let others = figures(other_title);
    !own.is_subset(&others) && !others.is_subset(&own)
}
