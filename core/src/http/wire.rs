//! Mends the heads that pass between awc and a server.

use crate::limits::{HEAD_BYTES, HEADERS};

/// The only headers that the engine reads. Dropping the rest keeps a head under awc's limit of 96.
const KEPT: [&str; 12] = [
    "age",
    "cache-control",
    "content-encoding",
    "content-type",
    "date",
    "etag",
    "expires",
    "last-modified",
    "link",
    "location",
    "retry-after",
    "x-robots-tag",
];
const KEPT_OF_ONE_NAME: usize = 7;

/// Which answers have their body read.
#[derive(Clone, Copy, PartialEq)]
pub enum Bodies {
    /// For sites. Nothing about the framing of an error can then hide its status.
    OfSuccesses,
    /// For the operator's own endpoints, which explain an error in its body.
    OfErrorsToo,
}

/// Given all that has arrived, returns it with a tidy head, or `None` while the head is incomplete.
pub fn tidy(received: &[u8], bodies: Bodies) -> Result<Option<Vec<u8>>, String> {
    let mut lenient = httparse::ParserConfig::default();
    lenient
        .allow_spaces_after_header_name_in_responses(true)
        .allow_multiple_spaces_in_response_status_delimiters(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .ignore_invalid_headers_in_responses(true);
    let mut headers = [httparse::EMPTY_HEADER; HEADERS];
    let mut start = 0;
    let within_limit = &received[..received.len().min(HEAD_BYTES)];
    loop {
        let mut response = httparse::Response::new(&mut headers);
        match lenient.parse_response(&mut response, &within_limit[start..]) {
            Ok(httparse::Status::Complete(length)) => start += length,
            Ok(_) if received.len() >= HEAD_BYTES => return Err(format!("its head is over {HEAD_BYTES} bytes")),
            Ok(_) => return Ok(None),
            Err(httparse::Error::TooManyHeaders) => return Err(format!("it has over {HEADERS} headers")),
            Err(error) => return Err(format!("it is not HTTP ({error})")),
        }
        match response.code.unwrap_or_default() {
            0..100 => return Err("it is not HTTP (invalid status)".into()),
            100..200 => {}
            status => {
                let head = rewrite(status, response.headers, bodies)?;
                return Ok(Some([&head, &received[start..]].concat()));
            }
        }
    }
}

fn rewrite(status: u16, headers: &[httparse::Header], bodies: Bodies) -> Result<Vec<u8>, String> {
    let named = |name: &'static str| headers.iter().filter(move |h| h.name.eq_ignore_ascii_case(name)).map(|h| h.value);
    let members = |name| named(name).flat_map(|value| value.split(|&byte| byte == b',')).map(<[u8]>::trim_ascii);
    let mut lengths = members("content-length").filter_map(|value| str::from_utf8(value).ok()?.parse::<u64>().ok());
    let is_body_read = (200..300).contains(&status) && status != 204 || status >= 400 && bodies == Bodies::OfErrorsToo;
    let framing = if !is_body_read {
        Some("content-length: 0\r\n".to_owned())
    } else if members("transfer-encoding").any(|coding| coding.eq_ignore_ascii_case(b"chunked")) {
        Some("transfer-encoding: chunked\r\n".to_owned())
    } else if let Some(length) = lengths.next() {
        if lengths.any(|other| other != length) {
            return Err("it gives two different lengths".into());
        }
        Some(format!("content-length: {length}\r\n"))
    } else {
        None
    };
    // awc reads a body to the end of the connection only under HTTP/1.0.
    let mut head =
        format!("HTTP/1.{} {status} \r\n{}", u8::from(framing.is_some()), framing.unwrap_or_default()).into_bytes();
    for name in KEPT {
        for value in named(name).take(KEPT_OF_ONE_NAME) {
            head.extend([name.as_bytes(), b": "].concat());
            head.extend(value.iter().map(|&byte| if byte.is_ascii_control() { b' ' } else { byte }));
            head.extend(b"\r\n");
        }
    }
    // Only that there is a cookie matters, since none is kept.
    if named("set-cookie").next().is_some() {
        head.extend(b"set-cookie: -\r\n");
    }
    head.extend(b"\r\n");
    Ok(head)
}

/// Given what awc writes first, returns it with its headers in a fixed order that begins with Host. A plain proxy
/// needs the `origin` before the path.
pub fn tidy_request(written: &[u8], origin: &str) -> Vec<u8> {
    const FIRST: [&[u8]; 4] = [b"host:", b"user-agent:", b"accept:", b"accept-encoding:"];
    let head_length = memchr::memmem::find(written, b"\r\n\r\n").map_or(0, |at| at + 2);
    let (head, rest) = written.split_at(head_length);
    let mut lines = head.split_inclusive(|&byte| byte == b'\n');
    let request_line = lines.next().unwrap_or_default();
    let (method, target) = request_line.split_at(memchr::memchr(b'/', request_line).unwrap_or(0));
    let mut headers: Vec<&[u8]> = lines.collect();
    let rank = |line: &[u8]| {
        let is_named = |name: &&[u8]| line.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
        FIRST.iter().position(is_named).unwrap_or(FIRST.len())
    };
    headers.sort_by_key(|line| (rank(line), *line));
    [method, origin.as_bytes(), target, &headers.concat(), rest].concat()
}
