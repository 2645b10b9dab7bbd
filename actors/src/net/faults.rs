//! Telling the system's errors that are about this machine from those that are about a site.

use std::io;
use std::net::SocketAddr;

use kibar_core::http::Failure;
use rustix::io::Errno;

/// Whether the machine is out of descriptors, memory or local ports.
pub fn is_own(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::MFILE | Errno::NFILE | Errno::NOMEM | Errno::NOBUFS | Errno::ADDRINUSE)
    )
}

pub fn of_connecting(error: &io::Error, to: SocketAddr) -> Failure {
    // For IPv6 this error also means that the machine has no such address, which only some sites need.
    let has_no_port = error.kind() == io::ErrorKind::AddrNotAvailable && to.is_ipv4();
    if is_own(error) || has_no_port { Failure::Own(error.to_string()) } else { Failure::Connect(error.to_string()) }
}
