//! Reading a request's parameters, with errors that name the parameter and say what it takes.

use std::fmt::Display;

use actix_web::HttpRequest;
use actix_web::http::StatusCode;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_path_to_error::Path;
use url::form_urlencoded;

use super::problem::Problem;

/// More values than this in one body would take many times its size in memory.
const MOST_VALUES: usize = 1_000_000;

/// What serde says that it expected, and that in plain words.
const EXPECTATIONS: [(&str, &str); 11] = [
    ("expected a string", "text"),
    ("expected a boolean", "true or false"),
    ("`true` or `false`", "true or false"),
    ("expected a sequence", "a list"),
    ("expected a map", "an object"),
    ("expected struct", "an object"),
    ("expected usize", "a whole number"),
    ("expected u32", "a whole number"),
    ("invalid digit", "a whole number"),
    ("cannot parse integer", "a whole number"),
    ("number too large", "a smaller number"),
];

pub fn invalid(detail: impl ToString) -> Problem {
    Problem::new(StatusCode::BAD_REQUEST, detail)
}

/// Windows programs begin a file of JSON with a byte order mark.
pub fn without_mark(body: &[u8]) -> &[u8] {
    body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body)
}

pub fn from_query<T: DeserializeOwned>(request: &HttpRequest) -> Result<T, Problem> {
    from_form(request.query_string())
}

/// For a route with `{id}`. If a `ref` were passed over, a user could be shown what is another's.
pub fn from_id_and_ref<T: DeserializeOwned>(id: &str, request: &HttpRequest) -> Result<T, Problem> {
    let refs = form_urlencoded::parse(request.query_string().as_bytes()).filter(|(name, _)| name == "ref");
    from_form(&form_urlencoded::Serializer::new(String::new()).append_pair("id", id).extend_pairs(refs).finish())
}

fn from_form<T: DeserializeOwned>(form: &str) -> Result<T, Problem> {
    let pairs = form_urlencoded::parse(form.as_bytes());
    serde_path_to_error::deserialize(serde_urlencoded::Deserializer::new(pairs))
        .map_err(|error| invalid(in_plain_words(error.path(), error.inner())))
}

pub fn from_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Problem> {
    let body = without_mark(body);
    if body.iter().filter(|byte| **byte == b',').count() > MOST_VALUES {
        return Err(invalid(format!("the body has more than {MOST_VALUES} values")));
    }
    if !body.trim_ascii_start().starts_with(b"{") {
        return Err(invalid("the body must be a JSON object"));
    }
    let broken = |error: &serde_json::Error| {
        invalid(format!("the body is not valid JSON at line {}, column {}", error.line(), error.column()))
    };
    let mut reader = serde_json::Deserializer::from_slice(body);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        if error.inner().is_data() {
            invalid(in_plain_words(error.path(), error.inner()))
        } else {
            broken(error.inner())
        }
    })?;
    reader.end().map_err(|error| broken(&error))?;
    Ok(value)
}

/// serde's errors are only text, so they are told apart by their words.
fn in_plain_words(path: &Path, error: &impl Display) -> String {
    let message = error.to_string();
    let message = message.rsplit_once(" at line ").map_or(message.as_str(), |(message, _)| message);
    let choices = message.rsplit_once(", expected ").map_or("", |(_, choices)| choices.trim_start_matches("one of "));
    if let Some(name) = message.strip_prefix("missing field ") {
        return if path.iter().len() == 0 { format!("{name} is missing") } else { format!("`{path}` lacks {name}") };
    }
    if let Some(name) = message.strip_prefix("duplicate field ") {
        return format!("{name} is given twice");
    }
    if message.starts_with("unknown field") {
        let known = if choices.is_empty() { "none" } else { choices };
        return format!("there is no parameter `{path}`; this takes {known}");
    }
    if message.starts_with("unknown variant") {
        return format!("`{path}` must be one of {choices}");
    }
    match EXPECTATIONS.iter().find(|(words, _)| message.contains(words)) {
        Some((_, wanted)) => format!("`{path}` must be {wanted}"),
        None => format!("`{path}`: {message}"),
    }
}

/// Reads a `ref`. One that is null is a user who has been lost on the way, and must not pass for the operator.
pub fn given_ref<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    match Option::<String>::deserialize(from)? {
        Some(reference) if !reference.is_empty() => Ok(Some(reference)),
        _ => Err(D::Error::custom("it must not be null or empty")),
    }
}
