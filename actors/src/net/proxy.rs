//! Speaking to the operator's HTTP proxy.

use std::net::SocketAddr;

use kibar_core::http::{Failure, basic_of};
use kibar_core::limits::HEAD_BYTES;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Url;

pub fn unreachable(cause: Failure) -> Failure {
    if cause.is_own() { cause } else { Failure::Own(format!("network.proxy cannot be reached: {cause}")) }
}

/// Asks the proxy for a tunnel to the address that was checked, so that it cannot resolve the name to another.
pub async fn tunnel(stream: &mut TcpStream, proxy: &Url, to: SocketAddr) -> Result<(), Failure> {
    let broken = |error: std::io::Error| Failure::Connect(format!("the proxy failed: {error}"));
    let credentials = basic_of(proxy).map(|basic| format!("Proxy-Authorization: {basic}\r\n")).unwrap_or_default();
    let request = format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{credentials}\r\n");
    stream.write_all(request.as_bytes()).await.map_err(broken)?;
    // The site says nothing before we do, so this cannot read past the proxy's answer.
    let mut answer = Vec::with_capacity(256);
    while !answer.ends_with(b"\r\n\r\n") && answer.len() < HEAD_BYTES {
        if stream.read_buf(&mut answer).await.map_err(broken)? == 0 || is_refusal(&answer) {
            break;
        }
    }
    match status(&answer) {
        Some([b'2', ..]) => Ok(()),
        Some(b"407") => Err(Failure::ProxyCredentials),
        other => Err(Failure::Connect(format!(
            "the proxy answered {}",
            String::from_utf8_lossy(other.unwrap_or(b"nothing"))
        ))),
    }
}

fn status(answer: &[u8]) -> Option<&[u8]> {
    answer.get(9..12)
}

/// A refusal may have a body, after which the proxy need not hang up.
fn is_refusal(answer: &[u8]) -> bool {
    status(answer).is_some_and(|status| !status.starts_with(b"2"))
}
