//! Turning the engine's phrases and times into the words of a page.

use kibar_actors::views::Why;
use kibar_actors::wall_clock;
use kibar_core::time::Time;
use maud::{Markup, html};

/// Like "in 12 min", and the exact time beside it.
pub fn when(time: impl Into<Option<Time>>) -> Markup {
    let Some(time) = time.into() else { return html! { span.faint { "–" } } };
    let now = wall_clock();
    let span = match time.since(now).max(now.since(time)).as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    };
    html! { time datetime=(time) { @if time > now { "in " (span) } @else { (span) " ago" } " " small.faint { "(" (exactly(time)) ")" } } }
}

pub fn exactly(time: Time) -> String {
    time.to_string().replace('T', " ").replace('Z', " UTC")
}

/// Gives one of the engine's phrases a capital and a full stop.
pub fn sentence(phrase: &str) -> String {
    let keeps_case =
        phrase.split(' ').next().is_some_and(|first| first.trim_end_matches([':', '.']).contains(['.', ':']));
    let mut letters = phrase.trim_end_matches('.').chars();
    let first = letters.next().map(|first| if keeps_case { first } else { first.to_ascii_uppercase() });
    first.into_iter().chain(letters).chain(['.']).collect()
}

/// All that `kibar why` says, and nothing else.
pub fn verdict(why: &Why) -> Markup {
    html! {
        @match (why.allowed, why.next_at) {
            (true, Some(at)) if at <= wall_clock() => "It will be fetched now. ",
            (true, Some(at)) => { "It will be fetched " (when(at)) ". " }
            (true, None) => "It is not due to be fetched. ",
            (false, Some(at)) => { "Nothing is fetched; that is looked at again " (when(at)) ". " }
            (false, None) => "Nothing is fetched. ",
        }
        span.long { (sentence(&why.reason)) } " " span.faint { "Rule " (why.rule) "." }
    }
}
