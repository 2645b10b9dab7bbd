//! Inflating a body within a limit.

use std::borrow::Cow;
use std::io::{self, Read};

use flate2::bufread::{DeflateDecoder, GzDecoder, ZlibDecoder};

use super::failure::Failure;
use super::response::Head;
use crate::config::Size;

const GZIP: &[u8] = b"\x1f\x8b";
const GZIP_HEADER_BYTES: usize = 4096;

/// Every gzip member in turn. What follows the last one is ignored.
struct Members<'a> {
    decoder: GzDecoder<&'a [u8]>,
    /// From the start of the member that is being read.
    member: &'a [u8],
}

impl<'a> Members<'a> {
    fn new(raw: &'a [u8]) -> Self {
        Self { decoder: GzDecoder::new(raw), member: raw }
    }

    /// Some servers end a whole stream without its checksum and length, and browsers accept that.
    fn lacks_only_its_trailer(&self) -> bool {
        let header = GzDecoder::new(self.member);
        header.header().is_some() && io::copy(&mut DeflateDecoder::new(header.into_inner()), &mut io::sink()).is_ok()
    }
}

impl Read for Members<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = match self.decoder.read(buffer) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && self.lacks_only_its_trailer() => 0,
                read => read?,
            };
            let rest = *self.decoder.get_ref();
            if count > 0 || buffer.is_empty() || !rest.starts_with(GZIP) {
                return Ok(count);
            }
            self.decoder.reset(rest);
            self.member = rest;
        }
    }
}

/// The body as plain bytes, of which the caller takes about `limit`. gzip is known by its first bytes, since a `.gz` file comes unannounced.
fn reader<'a>(head: &Head, raw: &'a [u8], limit: usize) -> Result<Box<dyn Read + 'a>, Failure> {
    let coding = head.text("content-encoding").unwrap_or_default().to_ascii_lowercase();
    Ok(match coding.as_str() {
        _ if raw.starts_with(GZIP) => {
            let mut start = Vec::new();
            let mut outer = Members::new(raw);
            outer.by_ref().take(2).read_to_end(&mut start).map_err(broken)?;
            // A `.gz` file may be compressed once more on its way.
            let twice = start == GZIP;
            let outer = io::Cursor::new(start).chain(outer);
            if twice {
                // The inner layer may be all empty members. Any honest one is shorter than this.
                let inner_bytes = limit + limit / 8 + GZIP_HEADER_BYTES;
                Box::new(flate2::read::MultiGzDecoder::new(outer.take(inner_bytes as u64)))
            } else {
                Box::new(outer)
            }
        }
        "deflate" if raw.first().is_some_and(|byte| byte & 0x0f == 8) => Box::new(ZlibDecoder::new(raw)),
        "deflate" => Box::new(DeflateDecoder::new(raw)),
        "br" | "zstd" | "compress" => {
            return Err(Failure::Broken(format!("it is in {coding}, which we did not ask for")));
        }
        _ => Box::new(raw),
    })
}

/// Equal for two responses that would read the same. The time of day in a gzip header does not count.
pub fn digest(head: &Head, raw: &[u8]) -> u64 {
    let content = if raw.starts_with(GZIP) { raw.get(10..).unwrap_or(raw) } else { raw };
    crate::text::digest(content) ^ crate::text::digest(head.bytes("content-type").unwrap_or_default())
}

fn broken(error: io::Error) -> Failure {
    Failure::Broken(format!("it does not inflate ({error})"))
}

/// The whole body, if it is within `limit`.
pub fn whole<'a>(head: &Head, raw: &'a [u8], limit: usize) -> Result<Cow<'a, [u8]>, Failure> {
    let is_plain = head.bytes("content-encoding").is_none() && !raw.starts_with(GZIP);
    let body = if is_plain {
        Cow::from(raw)
    } else {
        let mut body = Vec::with_capacity(raw.len().saturating_mul(4).min(limit).min(1 << 20));
        reader(head, raw, limit)?.take(limit as u64 + 1).read_to_end(&mut body).map_err(broken)?;
        body.into()
    };
    if body.len() > limit { Err(Failure::TooLarge(Size(limit as u64))) } else { Ok(body) }
}

/// Up to `limit` bytes from the start of a body that we may have cut short ourselves.
pub fn start(head: &Head, raw: &[u8], limit: usize) -> Result<Vec<u8>, Failure> {
    let mut body = Vec::new();
    match reader(head, raw, limit)?.take(limit as u64).read_to_end(&mut body) {
        Err(error) if body.is_empty() => Err(broken(error)),
        _ => Ok(body),
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn gzip(data: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        flate2::read::GzEncoder::new(data, flate2::Compression::fast()).read_to_end(&mut packed).unwrap();
        packed
    }

    #[test]
    fn gzip_may_have_several_members_trailing_bytes_or_two_layers() {
        let read = |raw: &[u8]| whole(&Head::default(), raw, 99).map(Cow::into_owned);
        assert_eq!(read(&[gzip(b"one "), gzip(b""), gzip(b"two"), b"\n\0junk".to_vec()].concat()).unwrap(), b"one two");
        assert_eq!(read(&gzip(&gzip(b"twice"))).unwrap(), b"twice");
        assert!(matches!(read(&gzip(b"cut short")[..15]), Err(Failure::Broken(_))));
    }

    #[test]
    fn gzip_may_lack_its_trailer_but_none_of_its_data() {
        let packed = gzip(b"a whole feed, and all of it");
        for missing in 1..packed.len() - 2 {
            let read = whole(&Head::default(), &packed[..packed.len() - missing], 99);
            assert_eq!(
                read.ok().as_deref(),
                (missing <= 8).then_some(&b"a whole feed, and all of it"[..]),
                "{missing}"
            );
        }
    }

    #[test]
    fn a_second_layer_of_empty_members_is_read_no_further_than_the_limit_calls_for() {
        let padded = |members| gzip(&[gzip(b"").repeat(members), gzip(b"late")].concat());
        assert_eq!(start(&Head::default(), &padded(10), 1000).unwrap(), b"late");
        assert_eq!(start(&Head::default(), &padded(1000), 1000).unwrap_or_default(), b"");
    }

    #[test]
    fn inflating_stops_at_the_limit() {
        assert_eq!(whole(&Head::default(), &gzip(&[0; 1001]), 1000), Err(Failure::TooLarge(Size(1000))));
        assert_eq!(start(&Head::default(), &gzip(&[0; 1001]), 1000).unwrap().len(), 1000);
    }
}
