use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;
use serde_json::Value;

use crate::node::{Node, TOKEN, http, until};
use crate::site::{Site, answer};

fn body(response: &str) -> &str {
    response.split_once("\r\n\r\n").unwrap().1
}

#[test]
fn only_healthz_is_open_and_the_pages_key_opens_only_the_page() {
    let node = Node::new("");
    let running = node.start("");
    let link = node.column("status", "page").remove(0);
    let key = link.split_once("/?").unwrap().1;
    let status = |path: &str, headers: &str| http(&running.api, &format!("GET {path}"), headers, "").0;
    for path in
        ["/", "/metrics", "/v1/status", "/v1/openapi.json", "/nowhere", "/?key=wrong", &format!("/v1/export?{key}")]
    {
        assert_eq!([status(path, ""), status(path, "Authorization: Bearer wrong\r\n")], [401, 401], "{path}");
    }
    assert_eq!([status("/healthz", ""), status(&format!("/?{key}"), "")], [200, 200]);
    assert!(running.ask("GET /metrics", "").1.contains("kibar_schedule_lag_seconds_bucket{le=\"+Inf\"} 0"));
    assert_eq!(node.path("data/node.json").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_wrong_request_gets_a_problem_that_names_the_cause() {
    let node = Node::new("");
    let running = node.start("");
    for (request, sent, status, words) in [
        ("GET /v1/changes?since=nonsense", "", 400, "not a cursor"),
        ("GET /v1/changes?since=c1-0-0&wait=1m", "", 410, "start again"),
        ("GET /v1/sources?limit=0", "", 400, "limit"),
        ("GET /v1/sources?stat=gone", "", 400, "there is no parameter `stat`"),
        ("GET /v1/sources?limit=few", "", 400, "`limit` must be a whole number"),
        ("GET /v1/sources?state=well", "", 400, "`state` must be one of `new`"),
        ("GET /v1/sources?ref=", "", 400, "`ref`: it must not be null or empty"),
        ("POST /v1/add", "{", 400, "not valid JSON at line 1"),
        ("POST /v1/add", "{}", 400, "`url` is missing"),
        ("POST /v1/add", r#"{"url": "a.test", "tags": "News"}"#, 400, "`tags` must be a list"),
        ("POST /v1/add", r#"{"url": "http://a:b@a.test"}"#, 400, "only a private source"),
        ("POST /v1/add?ref=ada", r#"{"url": "a.test"}"#, 400, "`ref` belongs in the body"),
        ("POST /v1/import", r#"{"sources": [{"url": 1}]}"#, 400, "`sources[0].url` must be text"),
        ("POST /v1/remove", r#"{"source": "s9", "ref": null}"#, 400, "`ref`: it must not be null"),
        ("POST /v1/remove", r#"{"source": "s9"}"#, 404, "no such source"),
        ("GET /v1/add", "", 405, "method"),
    ] {
        let (got, response) = running.ask(request, sent);
        assert!(
            got == status && response.contains("application/problem+json") && response.contains(words),
            "{request}: {response}"
        );
    }
    let oversized = format!("Authorization: Bearer {TOKEN}\r\nContent-Length: 99000000\r\n");
    assert_eq!(http(&running.api, "POST /v1/import", &oversized, "{").0, 413);
}

#[test]
fn lists_come_in_pages_and_the_change_stream_waits_for_news() {
    let site = Site::new();
    let node = Node::new("");
    let running = node.start(&site.feed("/a", &["1", "2", "3"]));
    until("entries", || node.titles().len() == 3);
    let page = |query: &str| {
        serde_json::from_str::<Value>(body(&running.ask(&format!("GET /v1/entries?limit=2{query}"), "").1)).unwrap()
    };
    let second = page(&format!("&after={}", page("")["next"].as_str().unwrap()));
    assert_eq!((second["items"].as_array().unwrap().len(), &second["next"]), (1, &Value::Null));

    let cursor = node.column("export", "cursor").pop().unwrap();
    let changes = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| running.ask(&format!("GET /v1/changes?since={cursor}&wait=50s"), "").1);
        node.run(&format!("add {}", site.feed("/b", &["News"])));
        waiting.join().unwrap()
    });
    assert!(changes.contains("News") && !changes.contains("/a\""), "{changes}");
    running.stop(Signal::TERM);
}

#[test]
fn the_public_listener_serves_nothing_of_the_api_and_no_key_is_shown_anywhere() {
    let node =
        Node::new("bot.signing_keys = ['bot.key']\npublic.listen = '127.0.0.1:0'\npublic.url = 'https://bot.test'");
    node.run("keygen bot.key");
    assert!(node.exits(1, "keygen bot.key").1.contains("never overwritten"));
    assert_eq!(node.path("bot.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let _running = node.start("");
    let log = node.read("log");
    let public = log.split_once("public=").unwrap().1.split_whitespace().next().unwrap();
    let get = |path: &str| http(public, &format!("GET {path}"), &format!("Authorization: Bearer {TOKEN}\r\n"), "");
    assert_eq!(
        ["/bot", "/bot/ips.json", "/", "/v1/status", "/healthz", "/websub/1"].map(|path| get(path).0),
        [200, 200, 404, 404, 404, 404]
    );
    node.run("publish site");
    let shown = [
        get("/.well-known/http-message-signatures-directory").1,
        log.clone(),
        node.run("config"),
        node.read("site/index.html"),
    ]
    .concat();
    assert!(shown.contains("Ed25519") && !shown.contains(&node.read("bot.key").lines().nth(1).unwrap()[24..]));
}

fn json(response: (u16, String)) -> Value {
    serde_json::from_str(body(&response.1)).unwrap()
}

#[test]
fn an_opml_file_is_imported_as_it_is_and_each_record_is_had_by_its_id() {
    let site = Site::new();
    let node = Node::new("");
    let running = node.start("");
    let opml = format!("<opml><body><outline text='Mine' xmlUrl='{}'/></body></opml>", site.feed("/a", &["One"]));
    let imported = json(running.ask("POST /v1/import?ref=ada", &opml))["items"][0].clone();
    assert_eq!(imported["subscription"]["title"], "Mine");
    let with_mark = serde_json::json!({"sources": [{"url": imported["url"]}]});
    assert_eq!(json(running.ask("POST /v1/import", &format!("\u{feff}{with_mark}")))["items"][0]["status"], "known");
    until("entries", || node.titles().len() == 1);
    for (kind, id, field, wanted) in [
        ("sources", &imported["id"], "title", "Sample"),
        ("subscriptions", &imported["subscription"]["id"], "ref", "ada"),
        ("entries", &node.rows("entries")[0]["id"], "title", "One"),
    ] {
        assert_eq!(json(running.ask(&format!("GET /v1/{kind}/{}", id.as_str().unwrap()), ""))[field], wanted);
        assert_eq!(json(running.ask(&format!("GET /v1/{kind}/nothing"), ""))["code"], "not-found");
    }
}

#[test]
fn an_icon_is_served_so_that_it_can_run_nothing() {
    let site = Site::new();
    let node = Node::new("hosts.'127.0.0.1'.icons = true");
    site.serve("/favicon.ico", answer("200 OK", "Content-Type: text/html\r\n", "GIF89a<script>"));
    let icon = node.column(&format!("add {}", site.feed("/a", &[])), "icon").remove(0);
    let response = node.start("").ask(&format!("GET /v1/icons/{icon}/image"), "").1;
    assert_eq!(body(&response), "GIF89a<script>");
    for header in ["content-type: image/gif", "x-content-type-options: nosniff", "sandbox"] {
        assert!(response.to_lowercase().contains(header), "{response}");
    }
}

#[test]
fn a_sites_refusal_has_a_code_its_status_and_a_time_to_retry() {
    let site = Site::new();
    let node = Node::new("");
    let url = site.serve("/a", answer("429 Too Many Requests", "Retry-After: 600\r\n", ""));
    let response = node.start("").ask("POST /v1/add", &format!(r#"{{"url": "{url}"}}"#));
    assert!(response.1.to_lowercase().contains("retry-after: 6"), "{}", response.1);
    let problem = json(response);
    assert_eq!(problem["code"], "rate-limited");
    assert_eq!(problem["upstream_status"], 429);
    assert!(problem["retry_at"].is_string());
}

#[test]
fn config_shows_what_is_in_force_until_sighup_or_reload_applies_the_file() {
    let node = Node::new("");
    let written = node.read("config.toml");
    assert!(node.exits(1, "reload").1.contains("no node is running"));
    let running = node.start("");
    node.write("config.toml", format!("{written}\nbot.version = '3.0'"));
    let (shown, remark) = node.exits(0, "config");
    assert!(!shown.contains("3.0") && remark.contains("differ in bot.version;"), "{remark}");
    running.signal(Signal::HUP);
    until("reload", || node.run("config").contains("3.0"));
    node.write("config.toml", format!("{written}\nstories.enabled = true"));
    assert_eq!(node.run("reload"), "Reloaded. Now in force: bot.version.\nThese need a restart: stories.enabled.\n");
    node.write("config.toml", "nonsense");
    assert_eq!(running.ask("POST /v1/reload", "{}").0, 400);
    std::fs::remove_file(node.path("config.toml")).unwrap();
    assert_eq!(running.ask("POST /v1/reload", "{}").0, 400);
    running.stop(Signal::TERM);
}

#[test]
fn the_console_acts_only_for_a_sign_in_and_on_its_own_forms() {
    let node = Node::new("");
    node.write("list.txt", "http://127.0.0.1:9/feed");
    node.run("import list.txt");
    let running = node.start("");
    let link = node.column("status", "page").remove(0);
    let key = link.split_once("/?").unwrap().1;
    let post = |path: &str, headers: &str, form: &str| {
        http(
            &running.api,
            &format!("POST {path}"),
            &format!("Content-Type: application/x-www-form-urlencoded\r\n{headers}"),
            form,
        )
    };
    let between =
        |text: &str, start: &str, end: char| text.split_once(start).unwrap().1.split(end).next().unwrap().to_owned();
    assert_eq!(post("/console/sign-in", "", "token=wrong").0, 401);
    let signed_in = post("/console/sign-in", "", &format!("token={TOKEN}&next=//elsewhere.test")).1;
    assert!(signed_in.contains("location: /\r\n") && signed_in.contains("HttpOnly; SameSite=Strict"), "{signed_in}");
    let cookie = format!("Cookie: {}\r\n", between(&signed_in, "set-cookie: ", ';'));
    let token = between(&http(&running.api, "GET /", &cookie, "").1, "name=\"form-token\" value=\"", '"');
    let remove = format!("action=remove&source={}&confirmed=yes&form-token=", node.column("sources", "id")[0]);

    assert_eq!(http(&running.api, "GET /v1/status", &cookie, "").0, 401);
    assert_eq!(post(&format!("/console/act?{key}"), "", &format!("{remove}{token}")).0, 401);
    assert_eq!(post("/console/act", &cookie.replacen('=', "=9", 1), &format!("{remove}{token}")).0, 401);
    assert_eq!(post("/console/act", &cookie, &remove).0, 403);
    assert_eq!(
        post("/console/act", &format!("{cookie}Sec-Fetch-Site: same-site\r\n"), &format!("{remove}{token}")).0,
        403
    );
    assert_eq!(node.rows("sources").len(), 1);
    assert_eq!(post("/console/act", &cookie, &format!("{remove}{token}")).0, 303);
    assert_eq!(node.rows("sources").len(), 0);
    assert_eq!(post("/console/act", &cookie, &format!("action=sign-out&form-token={token}")).0, 303);
    assert_eq!(http(&running.api, "GET /", &cookie, "").0, 401);
}

#[test]
fn an_import_lists_a_thousand_rejected_lines_and_counts_the_rest() {
    let node = Node::new("");
    let report = json(node.start("").ask("POST /v1/import", &("x\n".repeat(1500) + "http://127.0.0.1:9/feed")));
    let answers = report["items"].as_array().unwrap();
    assert_eq!((answers.len(), &report["rejected"]), (1001, &1500.into()));
    assert_eq!(answers[1000]["status"], "added");
}

/// Collects the names of the fields and parameters that have no description.
fn find_undescribed(value: &Value, place: &str, found: &mut Vec<String>) {
    let fields = value["properties"].as_object().into_iter().flatten().map(|(name, field)| (name.as_str(), field));
    let parameters = value["parameters"].as_array().into_iter().flatten().map(|it| (it["name"].as_str().unwrap(), it));
    for (name, field) in fields.chain(parameters) {
        if field["description"].as_str().is_none_or(str::is_empty) {
            found.push(format!("{place}.{name}"));
        }
    }
    for (name, inner) in value.as_object().into_iter().flatten() {
        find_undescribed(inner, if place.len() > 1 { place } else { name }, found);
    }
    for inner in value.as_array().into_iter().flatten() {
        find_undescribed(inner, place, found);
    }
}

#[test]
fn every_field_of_the_openapi_file_has_a_description() {
    let node = Node::new("");
    let description = json(node.start("").ask("GET /v1/openapi.json", ""));
    let mut undescribed = Vec::new();
    find_undescribed(&description["paths"], "", &mut undescribed);
    find_undescribed(&description["components"]["schemas"], "", &mut undescribed);
    assert_eq!(undescribed, [""; 0]);
}

#[test]
fn the_look_only_link_shows_no_private_entry() {
    let site = Site::new();
    let node = Node::new("");
    let source = node.column(&format!("add --private {}", site.feed("/paid", &["Paywalled"])), "id").remove(0);
    let entry = node.column(&format!("entries {source}"), "id").remove(0);
    let running = node.start("");
    let link = node.column("status", "page").remove(0);
    let key = link.split_once("/?").unwrap().1;
    let pages = ["entries?private=yes", "entries?private=yes&search=paywalled", &format!("entries?source={source}")]
        .map(String::from);
    for page in pages.into_iter().chain([format!("entry?id={entry}"), format!("source?id={source}")]) {
        assert!(running.ask(&format!("GET /console/{page}"), "").1.contains("Paywalled"), "{page}");
        assert!(!http(&running.api, &format!("GET /console/{page}&{key}"), "", "").1.contains("Paywalled"), "{page}");
    }
    node.run(&format!("withdraw {entry} --note lawyer"));
    node.run("publisher no-briefs a.test --note lawyer");
    assert!(running.ask("GET /console/publishers", "").1.contains("lawyer"));
    let looked_at = http(&running.api, &format!("GET /console/publishers?{key}"), "", "").1;
    assert!(looked_at.contains("a.test") && !looked_at.contains("lawyer") && !looked_at.contains("Withdrawn"));
}
