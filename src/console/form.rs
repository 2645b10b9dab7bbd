//! The fields of a form that has been sent, and what may be wrong with them.

use std::convert::Infallible;

use actix_web::HttpRequest;
use actix_web::web::{Bytes, Payload};
use kibar_actors::{Error, Result};

use crate::api::bodies::Bodies;

/// A longer value is no typed text, and is not kept for the form to be shown again.
const TYPED_BYTES: usize = 64 << 10;
const TYPED_FIELDS: usize = 32;

#[derive(Clone)]
pub struct Form(Vec<(String, Bytes)>);

/// Why a form was not carried out.
#[derive(Clone)]
pub struct Mistake {
    /// The name of the field that is at fault, if one is.
    pub field: Option<&'static str>,
    pub message: String,
}

impl From<Error> for Mistake {
    fn from(error: Error) -> Self {
        Self { field: None, message: error.to_string() }
    }
}

pub trait AtField<T> {
    /// Blames a field for the error.
    fn at(self, field: &'static str) -> Result<T, Mistake>;
}

impl<T, E: ToString> AtField<T> for Result<T, E> {
    fn at(self, field: &'static str) -> Result<T, Mistake> {
        self.map_err(|error| Mistake { field: Some(field), message: error.to_string() })
    }
}

impl Form {
    pub async fn read(request: &HttpRequest, body: Payload, bodies: &Bodies) -> Result<Self> {
        let body = bodies.read(request, body).await.map_err(|problem| Error::Invalid(problem.detail))?;
        let content_type = request.headers().get("Content-Type").and_then(|value| value.to_str().ok());
        match multer::parse_boundary(content_type.unwrap_or_default()) {
            Ok(boundary) => Self::from_parts(body, boundary)
                .await
                .map_err(|error| Error::Invalid(format!("the form cannot be read: {error}"))),
            Err(_) => Ok(Self(
                url::form_urlencoded::parse(&body).into_owned().map(|(name, value)| (name, value.into())).collect(),
            )),
        }
    }

    async fn from_parts(body: Bytes, boundary: String) -> multer::Result<Self> {
        let mut parts = multer::Multipart::new(futures_util::stream::iter([Ok::<_, Infallible>(body)]), boundary);
        let mut fields = Vec::new();
        while let Some(part) = parts.next_field().await? {
            fields.push((part.name().unwrap_or_default().to_owned(), part.bytes().await?));
        }
        Ok(Self(fields))
    }

    /// A copy that is small enough to keep.
    pub fn typed_part(&self) -> Self {
        let typed = self.0.iter().filter(|(name, value)| name != "file" && name.len() + value.len() <= TYPED_BYTES);
        Self(typed.take(TYPED_FIELDS).map(|(name, value)| (name.clone(), Bytes::copy_from_slice(value))).collect())
    }

    pub fn bytes(&self, name: &str) -> Bytes {
        self.0.iter().find(|(given, _)| given == name).map(|(_, value)| value.clone()).unwrap_or_default()
    }

    /// All the fields that are text.
    pub fn fields(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(name, value)| Some((name.as_str(), std::str::from_utf8(value).ok()?.trim())))
    }

    pub fn text(&self, name: &str) -> &str {
        self.fields().find(|(given, _)| *given == name).map_or("", |(_, value)| value)
    }

    /// A field, unless it is missing or blank.
    pub fn get(&self, name: &str) -> Option<String> {
        if self.has(name) { Some(self.text(name).into()) } else { None }
    }

    pub fn has(&self, name: &str) -> bool {
        !self.text(name).is_empty()
    }

    /// A field's value, if it is another than the form was shown with. So two tabs do not undo each other's changes.
    pub fn changed(&self, name: &str) -> Option<String> {
        (self.text(name) != self.text(&format!("was-{name}"))).then(|| self.text(name).into())
    }

    pub fn lines(&self, name: &str) -> Vec<String> {
        self.text(name).lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect()
    }
}
