//! What a response means, apart from how it travelled.

pub mod body;
mod credentials;
mod failure;
mod response;
mod validators;
pub mod wire;

pub use credentials::{Credentials, basic_of};
pub use failure::Failure;
pub use response::{Head, Header, Response};
pub use validators::{Taken, Validators};
