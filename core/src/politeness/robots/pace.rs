//! Crawl-delay and Request-rate. robotparser reads the site's own line, unless that has a unit or a decimal comma.

use std::time::Duration;

use robotparser::RobotFileParser;

use crate::time::days;

/// A longer delay is read as this one, so that a slip of the keyboard can still be taken back.
pub const LONGEST_DELAY: Duration = days(7);
const AGENT: &str = "bot";

/// `record` is the line as the site wrote it, and `value` what follows its name.
pub(super) fn crawl_delay(record: &str, value: &str) -> Option<Duration> {
    let (number, unit) = split_unit(value);
    let mended = || read(&format!("Crawl-delay: {}", number.replace(',', "."))).get_crawl_delay(AGENT);
    bounded(read(record).get_crawl_delay(AGENT).or_else(mended)?, unit)
}

pub(super) fn rate(record: &str, value: &str) -> Option<Duration> {
    let (requests, period) = value.split_once('/')?;
    let (period, unit) = split_unit(period.trim());
    let period = if period.is_empty() { "1" } else { period };
    let mended = || read(&format!("Request-rate: {}/{period}", requests.trim())).get_req_rate(AGENT);
    // A part that it cannot read becomes zero.
    let rate = read(record).get_req_rate(AGENT).filter(|rate| rate.requests > 0 && rate.seconds > 0).or_else(mended)?;
    bounded(Duration::try_from_secs_f64(unit * rate.seconds as f64 / rate.requests as f64).ok()?, 1.0)
}

fn read(record: &str) -> RobotFileParser<'static> {
    let parser = RobotFileParser::new("http://localhost/robots.txt");
    parser.parse(&[&format!("User-agent: {AGENT}"), record]);
    parser
}

/// The number, and the seconds in its unit.
fn split_unit(value: &str) -> (&str, f64) {
    let end = value.find(|c: char| !c.is_ascii_digit() && !".,eE+".contains(c)).unwrap_or(value.len());
    let unit = value[end..].split_whitespace().next().unwrap_or_default().to_ascii_lowercase();
    let seconds = match unit.as_str() {
        "ms" => 0.001,
        "m" | "min" | "minute" | "minutes" => 60.0,
        "h" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => 86_400.0,
        _ => 1.0,
    };
    (&value[..end], seconds)
}

fn bounded(delay: Duration, unit: f64) -> Option<Duration> {
    let seconds = (delay.as_secs_f64() * unit).min(LONGEST_DELAY.as_secs_f64());
    (seconds > 0.0).then(|| Duration::from_secs_f64(seconds))
}
