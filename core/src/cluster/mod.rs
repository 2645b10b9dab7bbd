//! How several nodes share one store: who may do what, and what they tell each other.

pub mod lease;
pub mod message;
pub mod roster;
