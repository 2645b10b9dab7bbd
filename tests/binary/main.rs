//! The real binary against servers on loopback.

mod api;
mod commands;
mod connection;
mod handoff;
mod manual;
mod network;
mod node;
mod site;
mod stalls;
mod store;
mod tokens;
