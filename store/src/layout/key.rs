//! A key that knows the type of its value.

use std::marker::PhantomData;

use kibar_core::time::Time;

/// A key, or the start of some, under which values of type `V` are stored. Its first byte names the table.
pub struct Key<V> {
    pub bytes: Vec<u8>,
    value: PhantomData<fn() -> V>,
}

impl<V> Key<V> {
    pub fn raw(bytes: impl Into<Vec<u8>>) -> Self {
        Self { bytes: bytes.into(), value: PhantomData }
    }

    pub fn table(letter: u8) -> Self {
        Self::raw(Vec::with_capacity(64)).then([letter])
    }

    pub fn then(mut self, bytes: impl AsRef<[u8]>) -> Self {
        self.bytes.extend(bytes.as_ref());
        self
    }

    pub fn number(self, number: u64) -> Self {
        self.then(number.to_be_bytes())
    }

    pub fn time(self, time: Time) -> Self {
        self.number(time.micros().max(0) as u64)
    }

    pub fn name(self, name: &str) -> Self {
        self.then(name).then([0])
    }

    /// Returns one of the numbers of a key that has nothing else after its first byte.
    pub fn number_at(&self, place: usize) -> u64 {
        let bytes = self.bytes.get(1 + 8 * place..).and_then(<[u8]>::first_chunk);
        bytes.copied().map_or(0, u64::from_be_bytes)
    }

    pub fn time_at(&self, place: usize) -> Time {
        Time::from_micros(self.number_at(place) as i64)
    }

    /// Returns one of the names that follow the first byte.
    pub fn name_at(&self, place: usize) -> String {
        let name = self.bytes[1..].split(|&byte| byte == 0).nth(place).unwrap_or_default();
        String::from_utf8_lossy(name).into_owned()
    }

    /// The first key that is past all those that begin with this one.
    pub fn end(&self) -> Vec<u8> {
        let mut end = self.bytes.clone();
        while let Some(last) = end.pop() {
            if last < u8::MAX {
                end.push(last + 1);
                break;
            }
        }
        end
    }

    pub fn whole_table(&self) -> Self {
        Self::table(self.bytes[0])
    }

    /// Whether its values are compressed: those that are large and seldom written.
    pub fn is_compressed(&self) -> bool {
        matches!(self.bytes[0], b'c' | b'j' | b'v' | b'R')
    }
}
