//! The binary, in a folder of its own.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_kibar");
pub const TOKEN: &str = "a-token-for-tests";

pub struct Node(TempDir);

pub fn until(what: &str, is_done: impl Fn() -> bool) {
    let began = Instant::now();
    while !is_done() {
        assert!(began.elapsed() < Duration::from_mins(1), "no {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

impl Node {
    /// A node without gaps, pages or icons that may reach 127.0.0.1 alone.
    pub fn new(settings: &str) -> Self {
        let node = Self(tempfile::tempdir().unwrap());
        let quick = "policy.feed_gap = '0s'\npolicy.page_gap = '0s'\npolicy.pages = 'never'\npolicy.icons = false";
        let local = format!("network.allow_private = ['127.0.0.1']\napi.listen = '127.0.0.1:0'\napi.token = '{TOKEN}'");
        node.write("config.toml", format!("{quick}\n{local}\n{settings}"));
        node
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_clear().env("KIBAR_STORAGE__MIN_FREE", "1MB").stdin(Stdio::null());
        command
    }

    /// Runs a command line, split at spaces, and returns standard output and standard error.
    #[track_caller]
    pub fn exits(&self, code: i32, line: &str) -> (String, String) {
        let output = self.command(BINARY).args(line.split(' ')).output().unwrap();
        let [out, error] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(code), "kibar {line}: {error}");
        (out, error)
    }

    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        self.exits(0, line).0
    }

    #[track_caller]
    pub fn rows(&self, line: &str) -> Vec<Value> {
        self.run(&format!("{line} --json")).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One text field of each row.
    #[track_caller]
    pub fn column(&self, line: &str, field: &str) -> Vec<String> {
        self.rows(line).iter().map(|row| row[field].as_str().unwrap_or_default().to_owned()).collect()
    }

    pub fn titles(&self) -> Vec<String> {
        let mut titles = self.column("entries --private", "title");
        titles.sort();
        titles
    }

    /// Starts `kibar run`, whose log is the file `log`.
    pub fn start(&self, line: &str) -> Running {
        let log = File::create(self.path("log")).unwrap();
        let child = self
            .command(BINARY)
            .arg("run")
            .args(line.split_whitespace())
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()
            .unwrap();
        until("start", || {
            self.read("log").contains("started") && self.read("log").contains("not signed")
                || self.read("log").contains("public=")
        });
        let address: Value = serde_json::from_str(&self.read("data/node.json")).unwrap();
        Running { child, api: address["address"].as_str().unwrap().into() }
    }
}

pub struct Running {
    child: Child,
    pub api: String,
}

impl Running {
    /// A request with the token, given like `GET /v1/status`.
    pub fn ask(&self, request: &str, body: &str) -> (u16, String) {
        http(&self.api, request, &format!("Authorization: Bearer {TOKEN}\r\n"), body)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn stop(mut self, signal: Signal) {
        self.signal(signal);
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// The status, and the whole response. HTTP/1.0 keeps the body unchunked.
pub fn http(address: &str, request: &str, headers: &str, body: &str) -> (u16, String) {
    let mut stream = TcpStream::connect(address).unwrap();
    let mut response = Vec::new();
    let length =
        if headers.contains("Content-Length") { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
    write!(stream, "{request} HTTP/1.0\r\nHost: {address}\r\n{headers}{length}\r\n{body}").unwrap();
    let _ = stream.read_to_end(&mut response);
    let response = String::from_utf8_lossy(&response).into_owned();
    (response[9..12].parse().unwrap(), response)
}
