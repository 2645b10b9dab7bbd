//! The node's two kinds of chance: jitter, which tests can seed, and secrets.

use std::sync::{Arc, Mutex};

use kibar_core::time::Jitter;
use kibar_store::locked;
use ring::rand::{SecureRandom, SystemRandom};

#[derive(Clone)]
pub struct JitterSource(Arc<Mutex<fastrand::Rng>>);

impl JitterSource {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(fastrand::Rng::with_seed(seed))))
    }

    pub fn draw(&self) -> Jitter {
        Jitter(locked(&self.0).u8(..))
    }
}

/// Unguessable bytes.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system gives random bytes");
    bytes
}
