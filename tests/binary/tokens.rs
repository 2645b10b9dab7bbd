use serde_json::Value;

use crate::node::{Node, Running, TOKEN, http, until};

const ROLES: [&str; 4] = ["monitor", "read", "subscribe", "admin"];

/// Every route, under the least role that may use it.
const ROUTES: [&str; 4] = [
    "/v1/status /v1/openapi.json /metrics",
    "/v1/changes /v1/export /v1/opml /v1/sources /v1/entries /v1/stories /v1/sources/{id} /v1/subscriptions/{id} \
     /v1/entries/{id} /v1/icons/{id} /v1/icons/{id}/image /v1/stories/{id}",
    "/v1/add /v1/import /v1/edit /v1/remove /v1/remove-all /v1/extract",
    "/v1/backup /v1/config /v1/reload /v1/verify /v1/hosts /v1/hosts/reset /v1/requests /v1/why /v1/robots /v1/trace \
     /v1/discover /v1/refresh /v1/check /v1/preview /v1/withdraw /v1/bot-page /v1/publishers /v1/publishers/block \
     /v1/publishers/slow /v1/publishers/prefer /v1/publishers/clear /v1/compact /v1/requests/daily \
     /v1/publishers/no-briefs /v1/story",
];

fn node_with_a_token_for_each_role() -> Node {
    Node::new(&ROLES.map(|role| format!("api.tokens.for-{role} = {{ token = '{role}', role = '{role}' }}\n")).concat())
}

fn status(running: &Running, token: &str, request: &str, body: &str) -> u16 {
    http(&running.api, request, &format!("Authorization: Bearer {token}\r\n"), body).0
}

#[test]
fn every_route_has_a_role_and_refuses_smaller_ones() {
    let node = node_with_a_token_for_each_role();
    let running = node.start("");
    let response = running.ask("GET /v1/openapi.json", "").1;
    let description: Value = serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap();
    for path in description["paths"].as_object().unwrap().keys() {
        assert!(ROUTES.iter().flat_map(|paths| paths.split_whitespace()).any(|it| it == path), "{path} has no role");
    }
    for (needed, paths) in ROUTES.iter().enumerate() {
        for path in paths.split_whitespace() {
            for (held, role) in ROLES.iter().enumerate() {
                // A route answers a wrong method only to a token that may use it.
                let request = format!("DELETE {}", path.replace("{id}", "x"));
                assert_eq!(
                    status(&running, role, &request, ""),
                    if held >= needed { 405 } else { 403 },
                    "{role} {path}"
                );
            }
        }
    }
    assert_eq!(status(&running, "read", "GET /v1/%62ackup", ""), 403);
    assert_eq!(["monitor", "read"].map(|token| status(&running, token, "GET /", "")), [403, 200]);
    assert_eq!(status(&running, "subscribe", "POST /console/act", "action=remove&source=s1"), 403);
}

#[test]
fn a_subscribe_token_acts_only_for_a_ref_and_each_change_is_logged_by_its_name() {
    let node = node_with_a_token_for_each_role();
    let running = node.start("");
    let list = "http://127.0.0.1:9/feed?key=hush";
    assert_eq!(status(&running, "subscribe", "POST /v1/import", list), 403);
    assert_eq!(status(&running, "subscribe", "POST /v1/import?ref=ada&private=true", list), 200);
    let remove = |rest: &str| format!(r#"{{"source": "{list}", {rest}}}"#);
    assert_eq!(status(&running, "subscribe", "POST /v1/remove", &remove(r#""everyone": true"#)), 403);
    assert_eq!(status(&running, "subscribe", "POST /v1/remove", &remove(r#""ref": "ada""#)), 200);
    assert_eq!(status(&running, "admin", "GET /v1/backup", ""), 200);
    until("log line", || node.read("log").contains("token=for-admin route=/v1/backup"));
    let log = node.read("log");
    assert!(
        log.contains("token=for-subscribe route=/v1/remove ref=ada host=127.0.0.1") && !log.contains("hush"),
        "{log}"
    );
}

#[test]
fn a_reload_changes_every_token_and_commands_still_reach_the_node() {
    let node = node_with_a_token_for_each_role();
    let running = node.start("");
    node.write(
        "config.toml",
        node.read("config.toml").replace(TOKEN, "new-main").replace("token = 'read'", "token = 'new'"),
    );
    assert!(node.run("reload").contains("api.token, api.tokens"));
    let statuses = [TOKEN, "read", "new-main", "new"].map(|token| status(&running, token, "GET /v1/sources", ""));
    assert_eq!(statuses, [401, 401, 200, 200]);
    assert!(!node.run("config").contains("\"new"));
}
