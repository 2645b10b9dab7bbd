//! Locking a mutex that a panic elsewhere must not make useless.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Nothing behind these locks can be left half changed by a panic.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
