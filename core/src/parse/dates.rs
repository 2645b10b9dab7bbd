//! Dates in the spellings that feeds use.

use std::ops::Range;

use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta};
use unicode_normalization::UnicodeNormalization;

use crate::config::Zone;
use crate::text;
use crate::time::Time;

const LONGEST: usize = 100;

/// English, Turkish, German, French, Spanish, Italian and Portuguese, without accents. Any start of three letters or
/// more counts, and the first match wins.
const MONTHS: [&str; 12] = [
    "january ocak januar janvier enero gennaio janeiro",
    "february subat februar fevrier febrero febbraio fevereiro",
    "march mart marz mrz mars marzo marco",
    "april nisan avril abril aprile",
    "may mayis mai mayo maggio maio",
    "june haziran juni juin junio giugno junho",
    "july temmuz juli juillet julio luglio julho",
    "august agustos aout agosto",
    "september eylul septembre septiembre settembre setembro",
    "october ekim oktober octobre octubre ottobre outubro",
    "november kasim novembre noviembre novembro",
    "december aralik dezember decembre diciembre dicembre dezembro",
];

/// Minutes east of UTC. A name that stands for several zones, like IST, is left to the host's zone, unless
/// RFC 822 defines it.
const ZONES: [(&str, i64); 21] = [
    ("z ut utc gmt wet", 0),
    ("bst cet met mez west wat", 60),
    ("cest mest mesz eet sast cat", 120),
    ("eest msk trt tsi eat idt", 180),
    ("pkt", 300),
    ("ict wib", 420),
    ("sgt hkt awst pht", 480),
    ("jst kst", 540),
    ("acst", 570),
    ("aest", 600),
    ("acdt", 630),
    ("aedt", 660),
    ("nzst", 720),
    ("nzdt", 780),
    ("adt brt art", -180),
    ("edt", -240),
    ("est cdt", -300),
    ("cst mdt", -360),
    ("mst pdt", -420),
    ("pst akdt", -480),
    ("akst", -540),
];

/// How much a date says. A later one says more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exactness {
    Day,
    Time,
    TimeAndZone,
}

/// A date as it is written.
struct Written {
    local: NaiveDateTime,
    has_clock: bool,
    /// Seconds east of UTC, if it names a zone.
    offset: Option<i64>,
}

/// The moment that `text` names, to the second. Without a zone of its own it is read in `zone`.
pub fn parse(text: &str, zone: Zone) -> Option<Time> {
    parse_with_exactness(text, zone).map(|(time, _)| time)
}

pub fn parse_with_exactness(text: &str, zone: Zone) -> Option<(Time, Exactness)> {
    let text = text.trim();
    if text.len() > LONGEST {
        return None;
    }
    if matches!(text.len(), 10 | 13) && text.bytes().all(|b| b.is_ascii_digit()) {
        return Some((real(text[..10].parse().ok()?)?, Exactness::TimeAndZone));
    }
    let Written { local, has_clock, offset } = strict(text).or_else(|| loose(text))?;
    let seconds = match offset {
        Some(offset) if !zone.is_forced => local.and_utc().timestamp() - offset,
        _ => zone.timestamp(local),
    };
    let exactness = match (has_clock, offset) {
        (false, _) => Exactness::Day,
        (true, None) => Exactness::Time,
        (true, Some(_)) => Exactness::TimeAndZone,
    };
    Some((real(seconds)?, exactness))
}

/// Programs write the year 1 and the start of 1970 when they have no date.
fn real(seconds: i64) -> Option<Time> {
    let is_real = (-2_208_988_800..253_402_300_800).contains(&seconds) && seconds.abs() > 86_400;
    is_real.then(|| Time::from_secs(seconds))
}

fn strict(text: &str) -> Option<Written> {
    let moment = DateTime::parse_from_rfc3339(text).or_else(|_| DateTime::parse_from_rfc2822(text)).ok()?;
    let offset = i64::from(moment.offset().local_minus_utc());
    let local = moment.naive_utc().checked_add_signed(TimeDelta::seconds(offset))?;
    Some(Written { local, has_clock: true, offset: Some(offset) })
}

/// A zone that is named by its place, whose offset depends on the season.
fn place(word: &str) -> Option<Zone> {
    let name = match word.trim_matches(['[', ']', '(', ')']) {
        "ET" => "America/New_York",
        "CT" => "America/Chicago",
        "MT" => "America/Denver",
        "PT" => "America/Los_Angeles",
        name if name.contains('/') => name,
        _ => return None,
    };
    name.parse().ok()
}

fn loose(text: &str) -> Option<Written> {
    let place = text.rsplit(' ').next().and_then(place);
    let text: String = text::fold(text).replace('−', "-").nfd().filter(char::is_ascii).collect();
    let text = with_separators(text.split('(').next()?.replace("a.m.", "am").replace("p.m.", "pm"));
    let (clock, [mut hour, minute, second]) = clock(&text).unwrap_or((text.len()..text.len(), [0; 3]));
    let (offset, after) = offset(&text[clock.end..]);
    let rest = format!("{} {after}", &text[..clock.start]);
    let words = || rest.split(|c: char| !c.is_ascii_alphabetic()).filter(|word| !word.is_empty());
    // Turkish writes ÖÖ and ÖS.
    match words().find(|word| matches!(*word, "am" | "pm" | "oo" | "os")) {
        _ if hour > 12 => {}
        Some("am" | "oo") => hour %= 12,
        Some(_) => hour = hour % 12 + 12,
        None => {}
    }
    // The last one, since "mar" before it is a Tuesday in several languages.
    let month = words()
        .rev()
        .filter(|word| word.len() >= 3)
        .find_map(|word| MONTHS.iter().position(|names| names.split(' ').any(|name| name.starts_with(word))));
    let named = || words().find_map(|word| ZONES.iter().find(|(names, _)| names.split(' ').any(|name| name == word)));
    // A number that is left over is a time or an offset that was not understood.
    let numbers = rest.split(|c: char| !c.is_ascii_digit()).filter(|number| number.contains(|c| c != '0'));
    if offset.is_none() && numbers.count() > if month.is_some() { 2 } else { 3 } {
        return None;
    }
    if hour > 24 || minute >= 60 || second > 60 {
        return None;
    }
    let local = day(&rest, month)?.and_hms_opt(0, 0, 0)? + TimeDelta::seconds(hour * 3600 + minute * 60 + second);
    let stated = offset.or_else(|| Some(named()?.1)).map(|minutes| minutes * 60);
    let of_place = place.map(|zone| local.and_utc().timestamp() - zone.timestamp(local));
    Some(Written { local, has_clock: !clock.is_empty(), offset: stated.or(of_place) })
}

/// Spreads ISO 8601's basic form, `20240305T100000`, and the time in `05.03.2024 10.00`.
fn with_separators(mut text: String) -> String {
    let digits =
        |text: &str, range: Range<usize>| text.get(range).is_some_and(|s| s.bytes().all(|b| b.is_ascii_digit()));
    if digits(&text, 0..8) {
        let time = if digits(&text, 8..9) { 8 } else { 9 };
        if digits(&text, time..time + 6) {
            text.insert(time + 4, ':');
            text.insert(time + 2, ':');
        }
        text.insert(8, ' ');
        text.insert(6, '-');
        text.insert(4, '-');
    }
    let dotted = text
        .len()
        .checked_sub(6)
        .filter(|&at| at > 6 && text[at..].starts_with(' ') && text[at + 3..].starts_with('.'));
    if let Some(at) = dotted
        && !text.contains(':')
    {
        text.replace_range(at + 3..at + 4, ":");
    }
    text
}

/// Where the time of day stands, and its hour, minute and second.
fn clock(text: &str) -> Option<(Range<usize>, [i64; 3])> {
    let is_digit = |c: char| c.is_ascii_digit();
    let (colon, _) = text.match_indices(':').find(|(at, _)| text[..*at].ends_with(is_digit))?;
    let start = text[..colon].trim_end_matches(is_digit).len();
    let length = text[start..].find(|c| !is_digit(c) && c != ':' && c != '.').unwrap_or(text.len() - start);
    let mut parts = text[start..start + length].split([':', '.']).map(|part| part.parse::<u8>().ok().map(i64::from));
    Some((start..start + length, [parts.next()??, parts.next()??, parts.next().flatten().unwrap_or(0)]))
}

/// The offset in minutes that comes after the time, as in `+03:00`, `-0500` and `GMT+3`, and the text without it.
/// The date may stand between the two.
fn offset(after: &str) -> (Option<i64>, String) {
    let read_at = |sign: usize| {
        let before = &after[..sign];
        let follows_time = !before.contains(|c: char| c.is_ascii_digit());
        let follows_word = before.ends_with(' ') || before.ends_with("gmt") || before.ends_with("utc");
        let signed = after[sign + 1..].trim_start();
        let rest = signed.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':');
        // In `10:00 - 5 March 2024` the dash only parts the time from the date.
        let is_dash = after[sign + 1..].starts_with(' ') && rest.contains(|c: char| c.is_ascii_digit());
        if !(follows_time || follows_word) || is_dash || rest.starts_with(['.', '/', '-']) {
            return None;
        }
        let digits = signed[..signed.len() - rest.len()].replace(':', "");
        let number = i64::from(digits.parse::<u16>().ok()?);
        let minutes = if digits.len() <= 2 { number * 60 } else { number / 100 * 60 + number % 100 };
        let minutes = if after[sign..].starts_with('-') { -minutes } else { minutes };
        (minutes.abs() <= 14 * 60).then(|| (Some(minutes), format!("{before} {rest}")))
    };
    after.match_indices(['+', '-']).find_map(|(sign, _)| read_at(sign)).unwrap_or_else(|| (None, after.to_owned()))
}

fn day(text: &str, month: Option<usize>) -> Option<NaiveDate> {
    let numbers: Vec<_> = text.split(|c: char| !c.is_ascii_digit()).filter(|number| !number.is_empty()).collect();
    let value = |at: usize| numbers.get(at)?.parse::<u32>().ok();
    let year_first = numbers.first()?.len() == 4;
    let is_short = numbers.iter().all(|number| number.len() <= 2);
    let date = |year: u32, month: u32, day: u32| {
        let year = match year {
            0..70 if is_short => year + 2000,
            70..100 if is_short => year + 1900,
            1900..=9999 => year,
            _ => return None,
        };
        NaiveDate::from_ymd_opt(year as i32, month, day)
    };
    match (month, year_first) {
        (Some(month), true) => date(value(0)?, month as u32 + 1, value(1).unwrap_or(1)),
        (Some(month), false) => date(value(1)?, month as u32 + 1, value(0)?),
        (None, true) => date(value(0)?, value(1)?, value(2).unwrap_or(1)),
        (None, false) => {
            let [first, second, third] = [value(0)?, value(1)?, value(2)?];
            let day_first = date(third, second, first);
            let month_first = date(third, first, second);
            // Whoever writes dots writes the day first.
            if text.matches('.').count() >= 2 {
                return day_first.or(month_first);
            }
            // 05/03 is March in Istanbul and May in Chicago, and 21-03-25 is in 2021 in Stockholm.
            let year_first = if is_short { date(first, second, third) } else { None };
            let mut readings = [day_first, month_first, year_first].into_iter().flatten();
            let reading = readings.next()?;
            readings.all(|other| other == reading).then_some(reading)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Option<String> {
        parse(text, Zone::UTC).map(|time| time.to_string())
    }

    #[test]
    fn many_spellings_name_one_moment() {
        for text in [
            "Sun, 05 Mar 2024 10:00:00 +0000",
            "Tuesday, 05-Mar-24 10:00:00 GMT",
            "Tue Mar  5 10:00:00 2024",
            "Tue Mar 05 2024 13:00:00 GMT+0300 (Türkiye Standart Saati)",
            "Tue, 5 Mar 2024 13:00 GMT+3",
            "Tue, 05 Mar 2024 13:00:00 EEST",
            "Tue, 05 Mar 2024 15:30:00 +05:30",
            "March 5th, 2024 at 5:00 a.m. EST",
            "Mar 5, 2024 10:00PM +1200",
            "2024-03-05 10:00:00",
            "2024-03-05T13:00:00.123456+0300",
            "2024-03-05T10:00Z",
            "2024/03/05 07:00 -03",
            "20240305T100000Z",
            "20240305100000",
            "05.03.2024 10:00",
            "05.03.2024 - 10.00",
            "10:00 - 05.03.2024",
            "10:00 - 5 March 2024",
            "13:00 05.03.2024 +0300",
            "05:00 5 Mar 2024 GMT-5",
            "5 MART 2024 SALI 13:00 TSİ",
            "mar, 05 mar 2024 11:00:00 CET",
            "Di, 05 Mär 2024 11:00:00 +0100",
            "1709632800",
            "2024-03-05 13:00 Europe/Istanbul",
            "Mar 5, 2024 5:00 ET",
            "2024-03-05 13:00:00 +0300 +03",
            "5.3.2024 1:00:00 ÖS TSİ",
            "5.3.2024 10:00:00 ÖÖ",
        ] {
            assert_eq!(read(text).as_deref(), Some("2024-03-05T10:00:00Z"), "{text}");
        }
    }

    #[test]
    fn turkish_months_are_read_in_any_case() {
        let names = "Ocak ŞUBAT mart NİSAN MAYIS HAZİRAN Tem Ağu EYLÜL EKİM Kasım ARALIK";
        for (month, name) in (1..).zip(names.split(' ')) {
            assert_eq!(read(&format!("Çarşamba, 7 {name} 2024")), Some(format!("2024-{month:02}-07T00:00:00Z")));
        }
    }

    #[test]
    fn a_zoneless_date_is_in_the_hosts_zone() {
        let read = |text| parse(text, "Europe/Berlin".parse().unwrap()).unwrap().to_string();
        assert_eq!(read("2024-07-05 12:00"), "2024-07-05T10:00:00Z");
        assert_eq!(read("2024-03-31 02:30"), "2024-03-31T01:30:00Z");
        assert_eq!(read("2024-07-05 12:00 AST"), "2024-07-05T10:00:00Z");
        assert_eq!(read("2024-07-05 12:00 UTC"), "2024-07-05T12:00:00Z");
    }

    #[test]
    fn what_is_no_date_or_is_ambiguous_is_none() {
        for text in [
            "",
            "some time last spring",
            "31.02.2024",
            "05/03/2024",
            "05-03-2024",
            "21-03-25",
            "2024-03-05 13.00.00",
            "2024-03-05T13:00:00 03:00",
            "Tue, 05 Mar 2024 13:00:00 0300",
            "21/03/25 10:00",
            "0001-01-01T00:00:00Z",
            "1970-01-01",
            "Mon, 30 Nov -0001 00:00:00 +0000",
        ] {
            assert_eq!(read(text), None, "{text}");
        }
        assert_eq!(read("03/25/2024"), read("25/03/2024"));
        for text in ["03/25/24", "25.03.24", "25-03-2024"] {
            assert_eq!(read(text).as_deref(), Some("2024-03-25T00:00:00Z"), "{text}");
        }
    }
}
