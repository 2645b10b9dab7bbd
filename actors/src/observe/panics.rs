//! Keeping a panic to the one piece of work that caused it. actix restarts nothing by itself.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The work's result, or `None` once the log has the panic.
pub fn contained<T>(actor: &str, host: &str, work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| report(actor, host, &*panic)).ok()
}

pub fn report(actor: &str, host: &str, panic: &dyn Any) {
    let cause = panic.downcast_ref::<&str>().copied().or(panic.downcast_ref::<String>().map(String::as_str));
    log::error!(host, actor, cause = cause.unwrap_or("unknown"); "an actor panicked; that one piece of work is lost");
}

/// In tests, panics if the URL asks this actor to.
pub fn trip(actor: &str, url: &url::Url) {
    if cfg!(test) && url.path() == format!("/panic/{actor}") {
        panic!("tripped");
    }
}
