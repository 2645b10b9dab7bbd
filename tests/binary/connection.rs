//! The **connection** rule, on real sockets.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::node::{BINARY, Node, until};
use crate::site::{answer, rss};

struct Event {
    connection: usize,
    /// A request's path, or "closed" when the node hangs up.
    what: String,
    signature: Option<String>,
    at: Instant,
}

/// A site that leaves its connections open.
struct OpenSite {
    url: String,
    events: Arc<Mutex<Vec<Event>>>,
}

impl OpenSite {
    /// `reply` is given the connection's number and the path. If it returns `None`, the site hangs up.
    fn new(reply: fn(usize, &str) -> Option<Vec<u8>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { url: format!("http://{}", listener.local_addr().unwrap()), events: Arc::default() };
        let events = site.events.clone();
        thread::spawn(move || {
            for (connection, stream) in listener.incoming().flatten().enumerate() {
                let note = |what: &str, signature: Option<String>| {
                    events.lock().unwrap().push(Event { connection, what: what.into(), signature, at: Instant::now() })
                };
                let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
                loop {
                    let head = Vec::from_iter(lines.by_ref().take_while(|line| !line.is_empty()));
                    let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else {
                        break note("closed", None);
                    };
                    note(path, head.iter().find(|line| line.to_lowercase().starts_with("signature:")).cloned());
                    let Some(bytes) = reply(connection, path) else { break };
                    let _ = (&stream).write_all(&bytes);
                }
            }
        });
        site
    }

    fn requests(&self) -> Vec<String> {
        let events = self.events.lock().unwrap();
        let requests = events.iter().filter(|event| event.what != "closed");
        requests.map(|event| format!("{} {}", event.connection, event.what)).collect()
    }
}

fn usual(path: &str) -> Vec<u8> {
    match path {
        "/robots.txt" => answer("404 Not Found", "", ""),
        _ => answer("200 OK", "", rss(&[path])),
    }
}

fn node_with(old: &str, new: &str) -> Node {
    let node = Node::new("");
    node.write("config.toml", node.read("config.toml").replace(old, new));
    node
}

#[test]
fn connection_carries_a_run_of_requests_and_an_idle_host_has_none() {
    let site = OpenSite::new(|_, path| match path {
        "/missing" => Some(answer("404 Not Found", "", "There is no such feed.")),
        _ => Some(usual(path)),
    });
    let node = Node::new("");
    let _running = node.start(&format!("{0}/a {0}/missing {0}/b", site.url));
    until("the node hangs up", || site.events.lock().unwrap().iter().any(|event| event.what == "closed"));
    assert_eq!(site.requests(), ["0 /robots.txt", "0 /a", "0 /missing", "0 /b"]);
}

#[test]
fn connection_carries_a_signature_of_its_own_for_each_request() {
    let site = OpenSite::new(|_, path| Some(usual(path)));
    let node = Node::new("bot.signing_keys = ['bot.key']\npublic.url = 'https://bot.test'");
    node.run("keygen bot.key");
    node.run(&format!("run --once {0}/a {0}/b", site.url));
    assert_eq!(site.requests(), ["0 /robots.txt", "0 /a", "0 /b"]);
    let events = site.events.lock().unwrap();
    let signatures: HashSet<_> = events.iter().filter_map(|event| event.signature.as_ref()).collect();
    assert_eq!(signatures.len(), 3);
}

#[test]
fn connection_that_closes_as_a_request_arrives_is_no_failure_and_the_gap_holds() {
    let site = OpenSite::new(|connection, path| (connection > 0 || path == "/robots.txt").then(|| usual(path)));
    let node = node_with("feed_gap = '0s'", "feed_gap = '200ms'");
    node.run(&format!("add {}/a", site.url));
    assert_eq!(site.requests(), ["0 /robots.txt", "0 /a", "1 /a"]);
    assert_eq!(node.titles(), ["/a"]);
    let events = site.events.lock().unwrap();
    assert!(events[2].at - events[1].at >= Duration::from_millis(200));
}

#[test]
fn connection_that_is_closed_with_a_408_is_no_failure_and_no_other_is_kept() {
    let site = OpenSite::new(|connection, path| match (connection, path) {
        (0, "/a") => Some(answer("408 Request Timeout", "Connection: close\r\n", "")),
        _ => Some(usual(path)),
    });
    let node = Node::new("");
    node.run(&format!("run --once {0}/a {0}/b", site.url));
    let requests = site.requests();
    assert_eq!(requests[..2], ["0 /robots.txt", "0 /a"]);
    assert_eq!(Vec::from_iter(requests[2..].iter().map(|request| &request[..1])), ["1", "2"]);
    assert_eq!(node.column("sources", "state"), ["active", "active"]);
}

#[test]
fn connection_that_carries_a_broken_answer_is_a_failure_and_is_not_asked_again() {
    let site = OpenSite::new(|_, path| match path {
        "/a" => Some(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab".to_vec()),
        _ => Some(usual(path)),
    });
    let node = Node::new("");
    node.run(&format!("run --once {}/a", site.url));
    assert_eq!(site.requests(), ["0 /robots.txt", "0 /a"]);
    assert_eq!(node.column("sources", "state"), ["failing"]);
}

#[test]
fn connection_is_kept_though_descriptors_are_short_and_many_threads_are_asked_for() {
    let site = OpenSite::new(|_, path| Some(usual(path)));
    let node = Node::new("");
    let script = format!("ulimit -n 1024; KIBAR_NETWORK__THREADS=255 exec \"$0\" run --once {}/a", site.url);
    let output = node.command("/bin/sh").args(["-c", &script, BINARY]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(site.requests(), ["0 /robots.txt", "0 /a"]);
}

#[test]
fn connection_is_not_used_again_after_a_page_that_was_left_halfway() {
    let site = OpenSite::new(|_, path| match path {
        "/feed" => Some(answer("200 OK", "", rss(&["One", "Two"]))),
        "/robots.txt" => Some(usual(path)),
        _ => {
            let head = format!("<head><meta property=og:image content={path}.png></head><body>");
            Some(answer("200 OK", "Content-Type: text/html\r\n", head + &"<p>Text</p>".repeat(300_000)))
        }
    });
    let node = node_with("pages = 'never'", "pages = 'new'");
    node.run(&format!("run --once {}/feed", site.url));
    let mut images = node.column("entries", "image");
    images.sort();
    assert_eq!(images, ["0", "1"].map(|page| format!("{}/{page}.png", site.url)));
    let requests = site.requests();
    assert_eq!(requests.len(), 4);
    assert_ne!(requests[2][..1], requests[3][..1]);
}

#[test]
fn connection_that_repeats_an_answer_is_asked_again_on_a_new_one() {
    let site = OpenSite::new(|connection, path| Some(usual(if connection == 0 && path == "/b" { "/a" } else { path })));
    let node = Node::new("");
    node.run(&format!("run --once {0}/a {0}/b", site.url));
    assert_eq!(site.requests(), ["0 /robots.txt", "0 /a", "0 /b", "1 /b"]);
    assert_eq!(node.titles(), ["/a", "/b"]);
}

#[test]
fn connection_is_shared_with_no_private_request() {
    let site = OpenSite::new(|_, path| Some(usual(path)));
    let node = Node::new("");
    node.write("list.txt", format!("{0}/a\n{0}/b", site.url));
    node.run("import --private list.txt");
    node.run(&format!("run --once {}/c", site.url));
    assert_eq!(site.requests(), ["0 /robots.txt", "1 /a", "2 /b", "3 /c"]);
}
