//! Which exit code an error means.

use std::io::ErrorKind;

use kibar_actors::Error;

/// An error in what the user typed or configured.
pub fn usage(message: impl Into<String>) -> anyhow::Error {
    Error::Invalid(message.into()).into()
}

pub fn exit_code(error: &anyhow::Error) -> i32 {
    match (error.downcast_ref::<Error>(), error.downcast_ref::<std::io::Error>()) {
        (Some(Error::Invalid(_)), _) => 2,
        // Whoever reads our output has seen enough.
        (_, Some(error)) if error.kind() == ErrorKind::BrokenPipe => 0,
        _ => 1,
    }
}
