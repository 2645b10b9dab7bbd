//! The console's charts, as inline SVG.

use kibar_core::model::journal::Sent;
use kibar_core::state::rows::Minute;
use kibar_core::time::{MINUTE, Time};
use maud::{Markup, html};

const WIDTH: f64 = 520.0;
const HEIGHT: f64 = 90.0;

fn clock(time: Time) -> String {
    time.to_string()[11..19].into()
}

fn axis(from: String, to: String, width: f64, y: f64) -> Markup {
    html! {
        line x1="0" x2=(width) y1=(y) y2=(y) {}
        text x="0" y=(y + 14.0) { (from) }
        text x=(width) y=(y + 14.0) text-anchor="end" { (to) " UTC" }
    }
}

/// One bar a minute, for three hours at most. `value` gives a bar and its bad part.
pub fn bars(title: &str, unit: &str, minutes: &[Minute], now: Time, value: fn(&Minute) -> (f64, f64)) -> Markup {
    let span = minutes.first().map_or(0, |first| now.since(first.at).as_secs() / 60 + 1).clamp(15, 180);
    let start = Time::from_secs(now.secs() / 60 * 60) - MINUTE * (span as u32 - 1);
    let shown = || minutes.iter().filter(|minute| minute.at >= start);
    let peak = shown().map(|minute| value(minute).0).fold(0.0, f64::max);
    let step = WIDTH / span as f64;
    html! {
        .card {
            h3 { (title) " " span.faint { "peak " ((peak * 10.0).round() / 10.0) (unit) } }
            svg viewBox=(format!("0 0 {WIDTH} {}", HEIGHT + 18.0)) role="img" aria-label=(title) {
                @for minute in shown() {
                    @let (all, bad) = value(minute);
                    @for (part, class) in [(all, ""), (bad, "bad")] {
                        @let height = part / peak.max(1.0) * (HEIGHT - 6.0);
                        rect class=(class) x=((minute.at.since(start).as_secs() / 60) as f64 * step) y=(HEIGHT - height) width=(step * 0.85) height=(height) {
                            title { (clock(minute.at)) ": " (format!("{part:.1}")) (unit) }
                        }
                    }
                }
                (axis(clock(start), clock(now), WIDTH, HEIGHT))
            }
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
    let width = 2.0 * WIDTH;
    let height = kinds.len() as f64 * 20.0 + 6.0;
    html! {
        .card {
            svg viewBox=(format!("0 0 {width} {}", height + 18.0)) role="img" aria-label="Timeline of requests" {
                @for (row, kind) in kinds.iter().enumerate() {
                    @let y = row as f64 * 20.0 + 12.0;
                    text x="0" y=(y + 4.0) { (kind) }
                    @for sent in requests.iter().filter(|sent| sent.kind == *kind) {
                        circle class=(verdict_class(sent)) r="4" cy=(y) cx=(60.0 + sent.at.since(first.at).as_secs_f64() / span * (width - 66.0)) {
                            title { (sent.at) " " (sent.url) }
                        }
                    }
                }
                (axis(first.at.to_string(), clock(now), width, height))
            }
        }
    }
}
