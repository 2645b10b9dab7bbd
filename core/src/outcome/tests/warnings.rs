//! What a poll says about its source and its entries: warnings, and edits.

use super::*;
use crate::sources::fingerprint::Fingerprint;
use crate::time::{DAY, HOUR};

fn dated(case: &Case, ages: impl IntoIterator<Item = Duration>) -> String {
    let item = |age| format!("<item><title>{0}</title><pubDate>{0}</pubDate></item>", case.now - age);
    ages.into_iter().map(item).collect()
}

fn warnings(case: &Case, id: SourceId) -> String {
    Vec::from_iter(case.source(id).warnings.iter().map(|warning| warning.to_string())).join(" ")
}

#[test]
fn a_feed_is_stale_after_ten_of_its_usual_gaps_but_not_within_3_days_and_always_after_180() {
    for (gap, fine_for) in [(HOUR, 3 * DAY), (DAY, 10 * DAY), (90 * DAY, 180 * DAY)] {
        let mut case = Case::new("");
        let id = case.subscribe(FEED, "");
        case.poll_with(id, 200, &dated(&case, (0..5).map(|n| gap * n)));
        let mut after = |silence| {
            case.pass(silence);
            case.poll_with(id, 304, "");
            warnings(&case, id)
        };
        assert_eq!([after(fine_for), after(HOUR)], ["", "stale"]);
        case.poll_with(id, 200, &dated(&case, [Duration::ZERO, fine_for + HOUR]));
        assert_eq!((warnings(&case, id).as_str(), case.source(id).last_entry_at()), ("", Some(case.now)));
    }
}

#[test]
fn a_warning_stays_while_its_cause_does_and_no_longer() {
    let one = |more: &str| format!("<item><guid>1</guid><title>One</title>{more}</item>");
    let too_long =
        format!("<link>/{}/</link><description>{}</description>", "d".repeat(400), "<img src='x'>".repeat(99));
    for (items, warning) in [
        (String::new(), "empty"),
        (one("<pubDate>soon</pubDate>"), "dates"),
        (one("<pubDate>2099-01-01</pubDate>"), "dates"),
        (one(&String::from_iter((0..21).map(|n| format!("<enclosure url='/{n}'/>")))), "incomplete"),
        (one(&too_long), "incomplete"),
    ] {
        let mut case = Case::new("");
        let id = case.subscribe(FEED, "");
        for status in [200, 304, 200] {
            case.poll_with(id, status, &items);
            assert_eq!(warnings(&case, id), warning, "{items}");
        }
        case.poll_with(id, 200, &one(""));
        assert_eq!(warnings(&case, id), "", "{items}");
    }
}

#[test]
fn possible_gap_is_a_warning_until_the_next_poll() {
    let mut case = Case::new("");
    let id = case.subscribe(FEED, "");
    let seen = [("One", 200), ("Two", 200), ("Two", 304)].map(|(title, status)| {
        case.poll(id, status, &[(title, title)]);
        warnings(&case, id)
    });
    assert_eq!(seen, ["", "possible-gap", ""]);
}

#[test]
fn an_entry_is_edited_only_when_its_publisher_changes_its_title_or_text() {
    let item = |title, html, more| {
        format!("<item><guid>1</guid><title>{title}</title><description><![CDATA[{html}]]></description>{more}</item>")
    };
    for (next, is_from_format_1, is_edited) in [
        (item("B", "<p>Text</p>", ""), false, true),
        (item("A", "<p>Other text</p>", ""), false, true),
        (item("A", "<div>Text</div><img src='/new.jpg'>", "<category>New</category>"), false, false),
        (item("A", "<p>Text that the first release left out</p>", ""), true, false),
    ] {
        let mut case = Case::new("policy.pages = 'never'");
        let id = case.subscribe(FEED, "");
        case.poll_with(id, 200, &item("A", "<p>Text</p>", ""));
        if is_from_format_1 {
            let known = *case.state.fingerprints.get(&id.entry(1)).unwrap().unwrap();
            case.state.tables.fingerprints.put(id.entry(1), Fingerprint { reader_version: 0, ..known });
        }
        case.pass(HOUR);
        case.poll_with(id, 200, &next);
        let change = case.state.entries.changes().next().unwrap();
        assert_eq!(change.after.unwrap().edited, is_edited.then_some(case.now), "{next}");
    }
}

#[test]
fn neither_markup_within_a_sentence_nor_a_players_address_is_an_edit() {
    let item = |html| format!("<item><guid>1</guid><description><![CDATA[{html}]]></description></item>");
    let mut case = Case::new("policy.pages = 'never'");
    let id = case.subscribe(FEED, "");
    case.poll_with(id, 200, &item("See Kibar, now.<iframe src='/v?nonce=1'></iframe>"));
    case.pass(HOUR);
    case.poll_with(id, 200, &item("See <b>Kibar</b>, now.<iframe src='/v?nonce=2'></iframe>"));
    assert_eq!(case.state.entries.changes().next().unwrap().after.unwrap().edited, None);
}

#[test]
fn a_date_in_the_future_is_a_warning_until_it_has_come() {
    let mut case = Case::new("");
    let id = case.subscribe(FEED, "");
    case.poll_with(id, 200, &format!("<item><title>A</title><pubDate>{}</pubDate></item>", case.now + 3 * HOUR));
    let seen = [HOUR, 3 * HOUR].map(|wait| {
        case.pass(wait);
        case.poll_with(id, 304, "");
        warnings(&case, id)
    });
    assert_eq!(seen, ["dates", ""]);
}

#[test]
fn identity_knows_an_entry_whose_date_the_first_release_misread() {
    let item =
        |date, text| format!("<item><title>A</title><pubDate>{date}</pubDate><description>{text}</description></item>");
    for (reader_version, text, entries) in [(0, "Text", 1), (0, "Other", 2), (crate::parse::READER_VERSION, "Text", 2)]
    {
        let mut case = Case::new("policy.pages = 'never'");
        let id = case.subscribe(FEED, "");
        case.poll_with(id, 200, &item("2021-03-25 17:48", "Text"));
        let known = *case.state.fingerprints.get(&id.entry(1)).unwrap().unwrap();
        case.state.tables.fingerprints.put(id.entry(1), Fingerprint { reader_version, ..known });
        case.pass(HOUR);
        case.poll_with(id, 200, &item("2021-03-25 14:48", text));
        assert_eq!(case.source(id).reading.last_entry_number, entries, "{reader_version} {text}");
    }
}

#[test]
fn the_pages_warning_goes_when_the_sites_pages_are_no_longer_read() {
    for (host, left) in [("pages.test", ""), ("other.test", "pages")] {
        let mut case = Case::new(&format!("hosts.'{host}'.pages = 'never'"));
        let id = case.subscribe(FEED, "");
        case.poll_with(id, 200, "<link>http://pages.test/</link><item><title>A</title></item>");
        let mut source = case.source(id).clone();
        source.warnings.set(crate::model::warning::Warning::Pages, true);
        case.state.sources_mut().put(id, source);
        case.poll_with(id, 304, "");
        assert_eq!(warnings(&case, id), left);
    }
}
