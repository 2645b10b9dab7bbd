use super::*;

/// An item from `name=value` pairs, of which `file` and `picture` are enclosures.
fn item(fields: &str) -> String {
    let element = |(name, value): (&str, &str)| match name {
        "file" => format!("<enclosure url='/{value}' type='audio/mpeg'/>"),
        "picture" => format!("<enclosure url='/{value}' type='image/png'/>"),
        "date" => format!("<pubDate>2024-03-{value}:00Z</pubDate>"),
        "text" => format!("<description>{value}</description>"),
        _ => format!("<{name}>{value}</{name}>"),
    };
    format!("<item>{}</item>", String::from_iter(fields.split(' ').filter_map(|it| it.split_once('=')).map(element)))
}

/// The titles that are stored after polls of these documents, whose items are joined by `|`.
fn titles_after(documents: &[&str]) -> String {
    let mut case = Case::new("policy.pages = 'never'");
    let id = case.subscribe(FEED, "");
    for document in documents {
        case.poll_with(id, 200, &String::from_iter(document.split('|').map(item)));
    }
    Vec::from_iter(case.entries().iter().map(|entry| entry.split_once(' ').unwrap().1)).join(" ")
}

#[test]
fn identity_takes_the_next_post_at_a_latest_link_for_a_new_one() {
    let after = |next| titles_after(&["guid=1 title=A link=/ date=01T10:00", next, next]);
    assert_eq!(after("guid=2 title=B link=/ date=01T10:05"), "A B");
    assert_eq!(after("guid=2 title=B link=/ date=01T10:00"), "B");
    assert_eq!(after("guid=2 title=A link=/ date=09T10:00"), "A");
    assert_eq!(after("guid=1 title=B link=/ date=09T10:00"), "B");
    let without_guids = |next| titles_after(&["title=A link=/ date=01T10:00", next]);
    assert_eq!(without_guids("title=B link=/ date=01T21:59"), "B");
    assert_eq!(without_guids("title=B link=/ date=01T22:00"), "A B");
    assert_eq!(titles_after(&["guid=1 title=A link=/", "guid=2 title=B link=/"]), "B");
}

#[test]
fn identity_knows_a_reissued_episode_by_its_file_but_no_post_by_its_picture() {
    assert_eq!(titles_after(&["guid=1 title=A date=01T10:00 file=a", "", "guid=2 title=A date=02T10:00 file=a"]), "A");
    assert_eq!(
        titles_after(&["guid=1 title=A date=01T10:00 picture=a", "guid=2 title=A date=02T10:00 picture=a"]),
        "A A"
    );
}

#[test]
fn identity_follows_a_changed_headline_and_slug_by_its_summary_and_time() {
    let old = "title=A link=/a date=01T10:00 text=s";
    let new = "title=B link=/b date=01T10:00 text=s";
    assert_eq!(titles_after(&[old, new]), "B");
    assert_eq!(titles_after(&[old, &format!("{new}|{old}")]), "A B");
    assert_eq!(titles_after(&[old, &new.replace("text=s", "text=t")]), "A B");
    assert_eq!(titles_after(&[&old.replace("10:00", "00:00"), &new.replace("10:00", "00:00")]), "A B");
    assert_eq!(titles_after(&[&old.replace("text=s", ""), &new.replace("text=s", "")]), "A B");
}

#[test]
fn identity_takes_a_recurring_undated_title_for_the_same_entry_only_with_the_same_text() {
    assert_eq!(titles_after(&["title=A link=/1 text=s", "title=A link=/2 text=s"]), "A");
    assert_eq!(titles_after(&["title=A link=/1 text=s", "title=A link=/2 text=t"]), "A A");
    assert_eq!(titles_after(&["title=A link=/2|title=A link=/1", "title=A link=/3|title=A link=/2"]), "A A A");
}

#[test]
fn identity_takes_a_story_that_is_listed_twice_for_one() {
    let twice = |a, b| format!("guid=x#{a} title=A link=/a date=01T10:00|guid=x#{b} title=A link=/a date=01T10:00");
    assert_eq!(titles_after(&[&twice(0, 3), &twice(1, 5), &twice(2, 0)]), "A");
    assert_eq!(titles_after(&["guid=1 title=A text=s|guid=2 title=A text=t"; 2]), "A A");
    assert_eq!(titles_after(&["guid=2 title=A|guid=1 title=A", "guid=3 title=A|guid=2 title=A"]), "A A A");
}

#[test]
fn identity_tells_undated_notices_under_one_title_apart_by_their_texts() {
    let notices =
        |texts: &str| Vec::from_iter(texts.chars().map(|text| format!("title=A link=/ text={text}"))).join("|");
    let after = |documents: &[&str]| {
        let documents = Vec::from_iter(documents.iter().map(|texts| notices(texts)));
        titles_after(&Vec::from_iter(documents.iter().map(String::as_str)))
    };
    assert_eq!(after(&["cba", "dcba"]), "A A A A");
    assert_eq!(after(&["a", "ba", "b", "bb"]), "A A");
}

#[test]
fn identity_follows_a_link_that_moves_to_https() {
    let mut case = Case::new("policy.pages = 'never'");
    let id = case.subscribe(FEED, "");
    for link in ["http://a.test/1", "https://a.test/1", "https://a.test/1?utm_source=x"] {
        case.poll(id, 200, &[("A", link)]);
    }
    let [(_, entry)] = case.state.entries.in_memory(..)[..] else { panic!("not one entry") };
    assert_eq!((entry.fields.url.as_deref(), entry.edited), (Some("https://a.test/1"), None));
}
