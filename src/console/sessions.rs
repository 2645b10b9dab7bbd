//! The sign-ins that are open, and what each one's last forms have left for the pages that follow them.
//!
//! They are kept in memory, so a restart ends them all.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use kibar_actors::random_bytes;
use maud::Markup;

use super::form::{Form, Mistake};
use crate::api::tokens::is_same;

pub const SIGN_IN_LASTS: Duration = Duration::from_hours(12);
/// A further sign-in with one token ends that token's oldest.
const SESSIONS_PER_TOKEN: usize = 32;
const NOTES_PER_SESSION: usize = 16;

/// What a form leaves for the page that it leads to.
#[derive(Clone)]
pub enum Note {
    Done(Markup),
    /// The form is to be shown again, as it was filled in.
    Mistaken(Form, Mistake),
    /// The form is to be sent once more if the answer to this is yes.
    Question(Form, String),
}

struct Session {
    id: String,
    token: String,
    began: Instant,
    notes: VecDeque<(String, Note)>,
}

#[derive(Default)]
pub struct Sessions(Mutex<Vec<Session>>);

fn unguessable() -> String {
    BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<18>())
}

impl Sessions {
    fn open_ones(&self) -> MutexGuard<'_, Vec<Session>> {
        let mut sessions = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        sessions.retain(|session| session.began.elapsed() < SIGN_IN_LASTS);
        sessions
    }

    fn with<T>(&self, id: &str, work: impl FnOnce(&mut Session) -> T) -> Option<T> {
        self.open_ones().iter_mut().find(|session| is_same(id, &session.id)).map(work)
    }

    /// Returns the new session's id.
    pub(super) fn begin(&self, token: &str) -> String {
        let mut sessions = self.open_ones();
        let own = Vec::from_iter((0..sessions.len()).filter(|place| sessions[*place].token == token));
        if own.len() >= SESSIONS_PER_TOKEN {
            sessions.remove(own[0]);
        }
        let id = unguessable();
        sessions.push(Session { id: id.clone(), token: token.into(), began: Instant::now(), notes: VecDeque::new() });
        id
    }

    pub(super) fn end(&self, id: &str) {
        self.open_ones().retain(|session| session.id != id);
    }

    /// For whoever sends a token with each request, and so has no cookie.
    pub(super) fn resume_or_begin(&self, token: &str) -> String {
        let open = self.open_ones().iter().rfind(|session| session.token == token).map(|session| session.id.clone());
        open.unwrap_or_else(|| self.begin(token))
    }

    pub(super) fn token_of(&self, id: &str) -> Option<String> {
        self.with(id, |session| session.token.clone())
    }

    /// Returns the note's name.
    pub(super) fn leave_note(&self, id: &str, note: Note) -> String {
        let name = unguessable();
        self.with(id, |session| {
            session.notes.truncate(NOTES_PER_SESSION - 1);
            session.notes.push_front((name.clone(), note));
        });
        name
    }

    pub(super) fn note(&self, id: &str, name: &str) -> Option<Note> {
        self.with(id, |session| session.notes.iter().find(|(own, _)| own == name).map(|(_, note)| note.clone()))?
    }
}
