//! Mends the heads that pass between awc and a server.

use httparse::{Header, Response};

use crate::limits::{HEAD_BYTES, HEADERS};

/// The only headers that the engine reads. Dropping the rest keeps a head under awc's limit of 96.
const KEPT: [&str; 14] = [
    "age",
    "cache-control",
    "cf-mitigated",
    "content-encoding",
    "content-type",
    "date",
    "etag",
    "expires",
    "last-modified",
    "link",
    "location",
    "retry-after",
    "x-amzn-waf-action",
    "x-robots-tag",
];
const KEPT_OF_ONE_NAME: usize = 6;
/// A longer body that is not wanted costs the site more than a new connection does.
const MOST_SKIPPED: u64 = 16_384;

/// Which answers have their body read.
#[derive(Clone, Copy, PartialEq)]
pub enum Bodies {
    /// For sites. Nothing about the framing of an error can then hide its status.
    OfSuccesses,
    /// For the operator's own endpoints, which explain an error in its body.
    OfErrorsToo,
}

/// When the connection can carry another request.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reuse {
    #[default]
    Never,
    /// Once the body has been read to its end.
    AfterBody,
    /// Once this many more bytes, of a body that is not wanted, have been skipped.
    AfterSkipping(usize),
}

/// All that has arrived, with a tidy head.
pub struct Tidied {
    pub bytes: Vec<u8>,
    pub reuse: Reuse,
}

/// How the end of a body is known.
#[derive(Clone, Copy, PartialEq)]
enum Framing {
    Length(u64),
    Chunked,
    UntilClosed,
}

/// Returns `None` while the head is incomplete.
pub fn tidy(received: &[u8], bodies: Bodies) -> Result<Option<Tidied>, String> {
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
        let mut response = Response::new(&mut headers);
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
            status => return tidy_answer(status, &response, &received[start..], bodies).map(Some),
        }
    }
}

fn tidy_answer(status: u16, response: &Response, arrived: &[u8], bodies: Bodies) -> Result<Tidied, String> {
    let headers = &*response.headers;
    let declared = if matches!(status, 204 | 304) { Ok(Framing::Length(0)) } else { framing(headers) };
    let is_body_read = (200..300).contains(&status) || status >= 400 && bodies == Bodies::OfErrorsToo;
    let will_close =
        response.version != Some(1) || members(headers, "connection").any(|it| it.eq_ignore_ascii_case(b"close"));
    let reuse = match declared {
        _ if will_close => Reuse::Never,
        Ok(Framing::Length(length)) if length < arrived.len() as u64 => Reuse::Never,
        Ok(Framing::Length(_) | Framing::Chunked) if is_body_read => Reuse::AfterBody,
        Ok(Framing::Length(length)) if length <= MOST_SKIPPED => Reuse::AfterSkipping(length as usize - arrived.len()),
        _ => Reuse::Never,
    };
    let mut bytes = head(status, if is_body_read { declared? } else { Framing::Length(0) }, headers);
    bytes.extend(arrived);
    Ok(Tidied { bytes, reuse })
}

fn values<'a>(headers: &'a [Header], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name)).map(|header| header.value)
}

fn members<'a>(headers: &'a [Header], name: &'a str) -> impl Iterator<Item = &'a [u8]> {
    values(headers, name).flat_map(|value| value.split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}

fn framing(headers: &[Header]) -> Result<Framing, String> {
    if members(headers, "transfer-encoding").any(|coding| coding.eq_ignore_ascii_case(b"chunked")) {
        return Ok(Framing::Chunked);
    }
    let mut lengths = members(headers, "content-length").filter_map(|value| str::from_utf8(value).ok()?.parse().ok());
    let Some(length) = lengths.next() else { return Ok(Framing::UntilClosed) };
    if lengths.any(|other| other != length) {
        return Err("it gives two different lengths".into());
    }
    Ok(Framing::Length(length))
}

fn head(status: u16, framing: Framing, headers: &[Header]) -> Vec<u8> {
    let mut head = match framing {
        Framing::Length(length) => format!("HTTP/1.1 {status} \r\ncontent-length: {length}\r\n"),
        Framing::Chunked => format!("HTTP/1.1 {status} \r\ntransfer-encoding: chunked\r\n"),
        // awc reads a body to the end of the connection only under HTTP/1.0.
        Framing::UntilClosed => format!("HTTP/1.0 {status} \r\n"),
    }
    .into_bytes();
    for name in KEPT {
        for value in values(headers, name).take(KEPT_OF_ONE_NAME) {
            head.extend([name.as_bytes(), b": "].concat());
            head.extend(value.iter().map(|&byte| if byte.is_ascii_control() { b' ' } else { byte }));
            head.extend(b"\r\n");
        }
    }
    // Only that there is a cookie matters, since none is kept.
    if values(headers, "set-cookie").next().is_some() {
        head.extend(b"set-cookie: -\r\n");
    }
    head.extend(b"\r\n");
    head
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn connection_is_reused_only_where_the_end_of_an_answer_is_certain() {
        for (answer, reuse) in [
            ("1.1 200 OK\r\nContent-Length: 5\r\n\r\nab", Reuse::AfterBody),
            ("1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", Reuse::AfterBody),
            ("1.1 304 Same\r\nContent-Length: 900\r\n\r\n", Reuse::AfterSkipping(0)),
            ("1.1 404 No\r\nContent-Length: 5\r\n\r\nab", Reuse::AfterSkipping(3)),
            ("1.1 404 No\r\nContent-Length: 99999\r\n\r\n", Reuse::Never),
            ("1.1 404 No\r\nTransfer-Encoding: chunked\r\n\r\n", Reuse::Never),
            ("1.1 304 Same\r\n\r\nab", Reuse::Never),
            ("1.1 200 OK\r\nContent-Length: 1\r\n\r\nab", Reuse::Never),
            ("1.1 200 OK\r\n\r\n", Reuse::Never),
            ("1.1 200 OK\r\nConnection: TE, Close\r\nContent-Length: 0\r\n\r\n", Reuse::Never),
            ("1.0 200 OK\r\nContent-Length: 0\r\n\r\n", Reuse::Never),
        ] {
            let tidied = tidy(format!("HTTP/{answer}").as_bytes(), Bodies::OfSuccesses).unwrap().unwrap();
            assert_eq!(tidied.reuse, reuse, "{answer}");
        }
    }
}
