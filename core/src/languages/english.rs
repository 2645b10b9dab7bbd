//! The table for English.

use super::{Counted, Language, Words};

#[rustfmt::skip]
pub static ENGLISH: Language = Language {
    tag: "en",
    own_letters: "",
    own_words: Words("the of and to is are were has have after with for from says said that"),
    empty_words: Words(
        "a about after again against ahead all also amid an and any are as at back be been before being but by can could \
         did do does down during for from get gets had has have he her here his how if in into is it its just may might \
         more most much new no not now of off on one or our out over said say says she should so some still than that the \
         their them then there these they this those to too under up very via vs was we were what when where which while \
         who why will with would you your inc corp co ltd \
         january february march april june july august september october november december \
         monday tuesday wednesday thursday friday saturday sunday today \
         update updated breaking news video photos report reports exclusive",
    ),
    before_a_place: Words("in near outside"),
    endings_of_a_place: Words(""),
    numbers: &[
        ("one", 1), ("two", 2), ("three", 3), ("four", 4), ("five", 5), ("six", 6), ("seven", 7), ("eight", 8),
        ("nine", 9), ("ten", 10), ("eleven", 11), ("twelve", 12), ("thirteen", 13), ("fourteen", 14), ("fifteen", 15),
        ("sixteen", 16), ("seventeen", 17), ("eighteen", 18), ("nineteen", 19), ("twenty", 20), ("thirty", 30),
        ("forty", 40), ("fifty", 50), ("sixty", 60), ("seventy", 70), ("eighty", 80), ("ninety", 90), ("hundred", 100),
        ("thousand", 1_000), ("million", 1_000_000), ("billion", 1_000_000_000), ("trillion", 1_000_000_000_000),
    ],
    vague_amounts: Words("dozen dozens hundreds thousands millions billions"),
    counted: &[
        (Counted::Dead, Words("dead die dies died death deaths kill kills killed killing fatalities toll")),
        (Counted::Injured, Words("injured injures injuring injuries hurt wounded wounds")),
        (Counted::Missing, Words("missing trapped")),
        (Counted::Detained, Words("detained detain detains held")),
        (Counted::Arrested, Words("arrested arrest arrests")),
    ],
    before_a_measure: Words(
        "aged age from magnitude flight route january february march april may june july august september october \
         november december",
    ),
    after_a_measure: Words(
        "year* month* week* day* hour* minute* am pm km kilomet* mile* percent per magnitude storey* story car cars \
         vehicle* cities states provinces countries",
    ),
    before_a_count: Words("to reaches kills kill"),
    after_a_count: Words("person people man woman child worker* passenger* soldier*"),
    endings_of_a_former_count: Words(""),
    common_openers: Words(
        "police rescue people fire work damage traffic several many another both emergency local government earlier \
         later meanwhile however heavy strong search nobody despite",
    ),
    endings_of_common_words: Words("s ing ed ion ment ly ity"),
    conjunctions: Words("and but"),
    breaking: &["breaking news", "breaking", "just in", "urgent", "exclusive", "developing", "updated", "update"],
    live: &["live updates", "live blog", "live"],
    bait: &[
        "click here", "click to", "click for", "read more", "continue reading", "here's what", "here is what",
        "here's why", "here's how", "you need to know", "you won't believe", "find out", "appeared first on",
    ],
    read_more: &["click here to read more", "click to read more", "click here for more"],
    desks: Words("admin administrator editor editors editorial newsroom"),
    desk_words: Words("staff desk team redaktion"),
    opinion_sections: Words("opinion opinions op-ed commentary commentisfree column columns columnists editorial editorials"),
    live_sections: Words("live live-blog liveblog live-news live-updates"),
};
