//! The console's charts, as inline SVG. Their labels are ordinary text, so that they keep their size on a phone.

use kibar_core::model::journal::Sent;
use kibar_core::state::rows::Minute;
use kibar_core::time::{MINUTE, Time};
use maud::{Markup, html};

use super::wording::exactly;

fn percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}

fn axis(from: Time, to: Time) -> Markup {
    html! { .axis.faint { small { (exactly(from)) } small { (exactly(to)[11..]) } } }
}

/// One bar a minute, for three hours at most. `value` gives a bar and its bad part.
pub fn bars(title: &str, unit: &str, minutes: &[Minute], now: Time, value: fn(&Minute) -> (f64, f64)) -> Markup {
    let span = minutes.first().map_or(0, |first| now.since(first.at).as_secs() / 60 + 1).clamp(15, 180);
    let start = Time::from_secs(now.secs() / 60 * 60) - MINUTE * (span as u32 - 1);
    let shown = || minutes.iter().filter(|minute| minute.at >= start);
    let peak = shown().map(|minute| value(minute).0).fold(0.0, f64::max);
    let step = 1.0 / span as f64;
    html! {
        .card {
            h3 { (title) " " span.faint { "peak " ((peak * 10.0).round() / 10.0) (unit) } }
            svg height="90" role="img" aria-label=(title) {
                @for minute in shown() {
                    @let (all, bad) = value(minute);
                    @let x = percent((minute.at.since(start).as_secs() / 60) as f64 * step);
                    @for (part, class) in [(all, ""), (bad, "bad")] {
                        @let height = part / peak.max(1.0);
                        rect class=(class) x=(x) y=(percent(1.0 - height)) width=(percent(step * 0.85)) height=(percent(height)) {
                            title { (exactly(minute.at)) ": " (format!("{part:.1}")) (unit) }
                        }
                    }
                }
            }
            (axis(start, now))
        }
    }
}

pub fn verdict_class(sent: &Sent) -> &'static str {
    match sent.status {
        Some(..400) => "good",
        Some(status @ 400..500) if status != 429 => "warn",
        _ => "bad",
    }
}

/// One dot for each request, in a row for each kind.
pub fn timeline(requests: &[Sent], now: Time) -> Markup {
    let Some(first) = requests.first() else { return html! {} };
    let kinds = std::collections::BTreeSet::from_iter(requests.iter().map(|sent| sent.kind));
    let span = now.since(first.at).as_secs_f64().max(1.0);
    html! {
        .card {
            @for kind in kinds {
                small.faint { (kind) }
                svg height="12" role="img" aria-label=(format!("Timeline of {kind} requests")) {
                    @for sent in requests.iter().filter(|sent| sent.kind == kind) {
                        circle class=(verdict_class(sent)) r="4" cy="6" cx=(percent(sent.at.since(first.at).as_secs_f64() / span)) {
                            title { (sent.at) " " (sent.url) }
                        }
                    }
                }
            }
            (axis(first.at, now))
        }
    }
}
