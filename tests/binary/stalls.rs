//! Readers that stop reading, and clients that stop sending.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};

use crate::node::{BINARY, Node, TOKEN, http, until};
use crate::site::{Site, answer};

#[test]
fn an_unread_log_stops_neither_the_crawl_nor_a_stop() {
    let site = Site::new();
    let node = Node::new("");
    let long = "x".repeat(3000);
    node.write("list.txt", Vec::from_iter((0..40).map(|n| format!("{}/{n}/{long}", site.url))).join("\n"));
    let (_unread, pipe) = std::io::pipe().unwrap();
    let mut command = node.command(BINARY);
    let mut child =
        command.args(["run", "list.txt"]).stdout(Stdio::from(pipe.try_clone().unwrap())).stderr(pipe).spawn().unwrap();
    until("end of the round", || site.heads(&long).len() == 40);
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn stalled_clients_leave_the_api_to_the_others() {
    let site = Site::new();
    let node = Node::new("");
    let text = "word ".repeat(100_000);
    let items =
        String::from_iter((0..12).map(|n| format!("<item><guid>{n}</guid><description>{text}</description></item>")));
    node.run(&format!("add {}", site.serve("/feed", answer("200 OK", "", format!("<rss>{items}</rss>")))));
    let running = node.start("");
    let begin = |request: &str, headers: &str| {
        let mut stream = TcpStream::connect(&running.api).unwrap();
        write!(stream, "{request} HTTP/1.1\r\nHost: node\r\nAuthorization: Bearer {TOKEN}\r\n{headers}\r\n").unwrap();
        stream
    };
    let mut readers: Vec<_> = (0..20).map(|_| begin("GET /v1/export", "")).collect();
    let _writers: Vec<_> = (0..20).map(|_| begin("POST /v1/import", "Content-Length: 9000000\r\n")).collect();
    readers.iter_mut().for_each(|reader| reader.read_exact(&mut [0; 12]).unwrap());
    assert_eq!(running.ask("POST /v1/refresh", r#"{"source": "s1", "full": true}"#).0, 200);
    assert_eq!(node.run("export").lines().count(), 14);
    assert_eq!(http(&running.api, "HEAD /healthz", "", "").0, 200);
}

#[test]
fn a_long_poll_ends_when_its_client_hangs_up() {
    let node = Node::new("");
    let running = node.start("");
    let mut stream = TcpStream::connect(&running.api).unwrap();
    write!(stream, "GET /v1/changes?since=now&wait=5m HTTP/1.1\r\nHost: node\r\nAuthorization: Bearer {TOKEN}\r\n\r\n")
        .unwrap();
    stream.shutdown(std::net::Shutdown::Write).unwrap();
    stream.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
    assert_eq!(stream.read(&mut [0; 1]).unwrap(), 0);
}

#[test]
fn pages_are_bounded_and_so_are_those_that_nobody_reads() {
    let site = Site::new();
    let node = Node::new("");
    let text = "\"".repeat(900_000);
    let items =
        String::from_iter((0..8).map(|n| format!("<item><guid>{n}</guid><description>{text}</description></item>")));
    node.run(&format!("add {}", site.serve("/feed", answer("200 OK", "", format!("<rss>{items}</rss>")))));
    let running = node.start("");
    assert_eq!(node.rows("entries").len(), 8);
    let page = running.ask("GET /v1/entries?limit=10000", "").1;
    assert_eq!(page.matches("first_seen").count(), 5);
    let mut unread = Vec::new();
    let refusal = (0..40).position(|_| {
        let mut stream = TcpStream::connect(&running.api).unwrap();
        write!(stream, "GET /v1/entries HTTP/1.1\r\nHost: node\r\nAuthorization: Bearer {TOKEN}\r\n\r\n").unwrap();
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        unread.push(stream);
        status.ends_with(b"503")
    });
    assert!(refusal.is_some());
    assert_eq!(running.ask("GET /v1/status", "").0, 200);
}

#[test]
fn the_stream_begins_now_and_gives_only_the_types_that_are_asked_for() {
    let site = Site::new();
    let node = Node::new("");
    node.run(&format!("add {} --ref ada --tag Ferries", site.feed("/old", &["Old"])));
    let running = node.start("");
    let now = running.ask("GET /v1/changes?since=now", "").1;
    assert!(!now.contains("Old"));
    let cursor = now.split("\"cursor\":\"").nth(1).unwrap().split('"').next().unwrap();
    node.run(&format!("add {}", site.feed("/new", &["New"])));
    let page = running.ask(&format!("GET /v1/changes?since={cursor}&types=entry,delete"), "").1;
    assert!(page.contains("New") && !page.contains("Old") && !page.contains("\"type\":\"source\""), "{page}");
    assert_eq!(running.ask("GET /v1/changes?types=entries", "").0, 400);
    let opml = running.ask("GET /v1/opml?ref=ada", "").1;
    assert!(opml.contains("Ferries") && !opml.contains("/new"));
    assert!(opml.ends_with(&node.run("export --format opml --ref ada")));
}
