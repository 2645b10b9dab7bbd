//! The **signature** rule: Web Bot Auth, which is RFC 9421 with Ed25519.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use ring::signature::{Ed25519KeyPair, KeyPair};
use serde_json::json;
use url::{Position, Url};

use crate::config::SignatureAgent;
use crate::time::{DAY, MINUTE, Time};
use crate::urls;

pub const DIRECTORY_PATH: &str = "/.well-known/http-message-signatures-directory";
pub const DIRECTORY_TYPE: &str = "application/http-message-signatures-directory+json";
const REQUEST_VALID: Duration = MINUTE.saturating_mul(5);

/// What precedes the 32 bytes of an Ed25519 key in PKCS #8 (RFC 8410, section 10.3).
const PKCS8_START: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";
const PEM_START: &str = "-----BEGIN PRIVATE KEY-----";
const PEM_END: &str = "-----END PRIVATE KEY-----";

pub struct Key {
    pair: Ed25519KeyPair,
    /// The JWK thumbprint (RFC 7638).
    pub id: String,
}

impl Key {
    /// The file for the key made from these random bytes.
    pub fn pem(seed: [u8; 32]) -> String {
        format!("{PEM_START}\n{}\n{PEM_END}\n", BASE64_STANDARD.encode([PKCS8_START, &seed].concat()))
    }

    pub fn from_pem(text: &str) -> Option<Self> {
        let body = text.split_once(PEM_START)?.1.split_once(PEM_END)?.0.replace(char::is_whitespace, "");
        let pair = Ed25519KeyPair::from_pkcs8_maybe_unchecked(&BASE64_STANDARD.decode(body).ok()?).ok()?;
        let members =
            format!(r#"{{"crv":"Ed25519","kty":"OKP","x":"{}"}}"#, BASE64_URL_SAFE_NO_PAD.encode(pair.public_key()));
        Some(Self { id: BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, members.as_bytes())), pair })
    }

    /// The members of Signature-Input and Signature, over components given as identifier and value.
    fn sign(&self, label: &str, components: &[(&str, &str)], parameters: &str) -> (String, String) {
        let identifiers: Vec<_> = components.iter().map(|(identifier, _)| *identifier).collect();
        let input = format!("({}){parameters}", identifiers.join(" "));
        let lines: String = components.iter().map(|(identifier, value)| format!("{identifier}: {value}\n")).collect();
        let signature = self.pair.sign(format!("{lines}\"@signature-params\": {input}").as_bytes());
        (format!("{label}={input}"), format!("{label}=:{}:", BASE64_STANDARD.encode(signature)))
    }

    fn parameters(&self, tag: &str, wall: Time, valid: Duration, nonce: &[u8]) -> String {
        let created = wall.secs();
        let expires = (wall + valid).secs();
        let nonce = BASE64_STANDARD.encode(nonce);
        format!(r#";created={created};expires={expires};keyid="{}";alg="ed25519";nonce="{nonce}";tag="{tag}""#, self.id)
    }
}

/// The first key signs requests. All are published, and each signs the directory.
pub struct Signer {
    pub keys: Vec<Key>,
    pub agent: Url,
    pub form: SignatureAgent,
}

pub type Headers = [(&'static str, String); 3];

impl Signer {
    pub fn request(&self, url: &Url, wall: Time, nonce: &[u8]) -> Headers {
        let member = format!("\"{}\"", urls::origin(&self.agent));
        let (identifier, header) = match self.form {
            SignatureAgent::String => (r#""signature-agent""#, member.clone()),
            SignatureAgent::Dictionary => (r#""signature-agent";key="sig1""#, format!("sig1={member}")),
        };
        let components = [(r#""@authority""#, &url[Position::BeforeHost..Position::AfterPort]), (identifier, &member)];
        let key = &self.keys[0];
        let (input, signature) =
            key.sign("sig1", &components, &key.parameters("web-bot-auth", wall, REQUEST_VALID, nonce));
        [("Signature-Agent", header), ("Signature-Input", input), ("Signature", signature)]
    }

    /// The key directory's body and headers, for a request to `authority`.
    pub fn directory(&self, authority: &str, wall: Time, nonce: &[u8]) -> (String, Headers) {
        let jwk = |key: &Key| json!({"kty": "OKP", "crv": "Ed25519", "kid": key.id, "x": BASE64_URL_SAFE_NO_PAD.encode(key.pair.public_key())});
        let body = json!({"keys": self.keys.iter().map(jwk).collect::<Vec<_>>()}).to_string();
        let content_digest = format!("sha-256=:{}:", BASE64_STANDARD.encode(digest(&SHA256, body.as_bytes())));
        let components = [(r#""@authority";req"#, authority), (r#""content-digest""#, &content_digest)];
        let (inputs, signatures): (Vec<_>, Vec<_>) = ((1..).zip(&self.keys))
            .map(|(number, key)| {
                let parameters = key.parameters("http-message-signatures-directory", wall, DAY, nonce);
                key.sign(&format!("sig{number}"), &components, &parameters)
            })
            .unzip();
        let inputs = inputs.join(", ");
        let signatures = signatures.join(", ");
        (body, [("Content-Digest", content_digest), ("Signature-Input", inputs), ("Signature", signatures)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// RFC 9421, appendices B.1.4 and B.2.6.
    #[test]
    fn signature_matches_the_rfcs_ed25519_example() {
        let pem =
            format!("{PEM_START}\r\nMC4CAQAwBQYDK2VwBCIEIJ+DYvh6SEqVTm50DFtMDoQikTmiCqirVv9mWG9qfSnF\r\n{PEM_END}");
        let key = Key::from_pem(&pem).unwrap();
        let components = [
            (r#""date""#, "Tue, 20 Apr 2021 02:07:55 GMT"),
            (r#""@method""#, "POST"),
            (r#""@path""#, "/foo"),
            (r#""@authority""#, "example.com"),
            (r#""content-type""#, "application/json"),
            (r#""content-length""#, "18"),
        ];
        let (_, signature) = key.sign("sig-b26", &components, r#";created=1618884473;keyid="test-key-ed25519""#);
        let expected = "wqcAqbmYJ2ji2glfAMaRy4gruYYnx2nEFN2HN6jrnDnQCK1u02Gb04v9EDgwUPiu4A0w6vuQv5lIp5WPpBKRCw==";
        assert_eq!(signature, format!("sig-b26=:{expected}:"));
        assert_eq!(key.id, "poqkLGiymh_W0uP6PZFw-dvez3QJT5SolqXBCW38r0U");
    }
}
