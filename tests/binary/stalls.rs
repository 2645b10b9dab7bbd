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
        write!(stream, "{request} HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n{headers}\r\n").unwrap();
        stream
    };
    let mut readers: Vec<_> = (0..20).map(|_| begin("GET /v1/export", "")).collect();
    let _writers: Vec<_> = (0..20).map(|_| begin("POST /v1/import", "Content-Length: 9000000\r\n")).collect();
    readers.iter_mut().for_each(|reader| reader.read_exact(&mut [0; 12]).unwrap());
    assert_eq!(running.ask("POST /v1/refresh", r#"{"source": "s1", "full": true}"#).0, 200);
    assert_eq!(node.run("export").lines().count(), 14);
    assert_eq!(http(&running.api, "HEAD /healthz", "", "").0, 200);
}
