//! A site on loopback that answers with exactly the bytes that it is given.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::{Arc, Mutex};
use std::thread;

use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

#[derive(Default)]
struct Log {
    answers: HashMap<String, Vec<u8>>,
    /// Each request's head, in lower case, after its peer's address.
    heads: Vec<String>,
}

pub struct Site {
    pub address: SocketAddr,
    pub url: String,
    log: Arc<Mutex<Log>>,
}

pub fn answer(status: &str, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("HTTP/1.1 {status}\r\n{headers}Content-Length: {}\r\n\r\n", body.as_ref().len()).as_bytes(), body.as_ref()]
        .concat()
}

pub fn rss(titles: &[&str]) -> String {
    let items: String =
        (0..).zip(titles).map(|(n, title)| format!("<item><title>{title}</title><link>/{n}</link></item>")).collect();
    format!("<rss version='2.0'><channel><title>Sample</title>{items}</channel></rss>")
}

impl Site {
    pub fn new() -> Self {
        Self::start("127.0.0.1", None)
    }

    /// An HTTPS site for `secure.test`, and its certificate. It closes without TLS's close_notify, as many do.
    pub fn secure() -> (Self, String) {
        let made = rcgen::generate_simple_self_signed(["secure.test".into()]).unwrap();
        let key = PrivateKeyDer::try_from(made.signing_key.serialize_der()).unwrap();
        #[expect(deprecated, reason = "the provider that the node uses")]
        let builder = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let site = Self::start(
            "127.0.0.1",
            Some(builder.with_single_cert(vec![made.cert.der().clone()], key).unwrap().into()),
        );
        (Self { url: format!("https://secure.test:{}", site.address.port()), ..site }, made.cert.pem())
    }

    pub fn start(ip: &str, tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind((ip, 0)).unwrap();
        let log = Arc::<Mutex<Log>>::default();
        let address = listener.local_addr().unwrap();
        let shared = log.clone();
        thread::spawn(move || {
            while let Ok((stream, peer)) = listener.accept() {
                let _ = match &tls {
                    Some(tls) => {
                        converse(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream), peer, &shared)
                    }
                    None => converse(stream, peer, &shared),
                };
            }
        });
        Self { address, url: format!("http://{address}"), log }
    }

    /// `target` is what the request line names.
    pub fn serve(&self, target: &str, answer: impl Into<Vec<u8>>) -> String {
        self.log.lock().unwrap().answers.insert(target.into(), answer.into());
        format!("{}{target}", self.url)
    }

    pub fn feed(&self, path: &str, titles: &[&str]) -> String {
        self.serve(path, answer("200 OK", "", rss(titles)))
    }

    pub fn heads(&self, part: &str) -> Vec<String> {
        self.log.lock().unwrap().heads.iter().filter(|head| head.contains(part)).cloned().collect()
    }
}

fn converse(stream: impl Read + Write, peer: SocketAddr, log: &Mutex<Log>) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head)? > 0 {}
    // Closing with a body unread would reset the connection.
    let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    stream.read_exact(&mut vec![0; length.unwrap_or(0)])?;
    let mut log = log.lock().unwrap();
    log.heads.push(format!("{} {}", peer.ip(), head.to_lowercase()));
    let known = log.answers.get(head.split(' ').nth(1).unwrap_or_default()).cloned();
    drop(log);
    stream.get_mut().write_all(&known.unwrap_or_else(|| answer("404 Not Found", "", "")))?;
    stream.get_mut().flush()
}
