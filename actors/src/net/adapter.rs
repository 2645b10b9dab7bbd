//! Sits between awc and a connection, and mends what awc gets wrong about real servers.

use std::cell::{Cell, RefCell};
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, ready};

use actix_rt::net::{ActixStream, Ready};
use bytes::{Buf, Bytes};
use kibar_core::http::wire::{self, Bodies, Reuse};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::connection::Connection;

/// A connection while awc has the use of it, and what has been learnt about it.
pub struct Lent {
    connection: RefCell<Option<Box<dyn Connection>>>,
    /// Whether a status line has begun to arrive. Late bytes of the answer before are none.
    pub has_answer_begun: Cell<bool>,
    pub reuse: Cell<Reuse>,
}

impl Lent {
    pub fn new(connection: Box<dyn Connection>) -> Rc<Self> {
        Rc::new(Self { connection: Some(connection).into(), has_answer_begun: Cell::default(), reuse: Cell::default() })
    }

    pub fn take_back(&self) -> Option<Box<dyn Connection>> {
        self.connection.take()
    }

    /// To awc, a connection that has been taken back has ended.
    fn poll<T: Default>(
        &self,
        io: impl FnOnce(Pin<&mut dyn Connection>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        match self.connection.borrow_mut().as_mut() {
            Some(connection) => io(Pin::new(&mut **connection)),
            None => Poll::Ready(Ok(T::default())),
        }
    }
}

pub struct Adapter {
    lent: Rc<Lent>,
    /// What has arrived of the head. `None` once that is whole.
    head: Option<Vec<u8>>,
    tidied: Bytes,
    bodies: Bodies,
    /// What goes before the request's path: for a plain proxy the origin, which awc cannot write. `None` once the
    /// request's head has been written.
    origin: Option<String>,
    unsent: Bytes,
}

impl Adapter {
    pub fn new(lent: Rc<Lent>, origin: String, bodies: Bodies) -> Self {
        Self { lent, head: Some(Vec::new()), tidied: Bytes::new(), bodies, origin: Some(origin), unsent: Bytes::new() }
    }

    fn poll_unsent(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        while !self.unsent.is_empty() {
            match ready!(self.lent.poll(|io| io.poll_write(cx, &self.unsent)))? {
                0 => return Poll::Ready(Err(ErrorKind::WriteZero.into())),
                written => self.unsent.advance(written),
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Adapter {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let this = &mut *self;
        let start = buffer.filled().len();
        while this.tidied.is_empty() {
            match ready!(this.lent.poll(|io| io.poll_read(cx, buffer))) {
                // Many servers close without TLS's close_notify. A cut body is still caught by its framing.
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => {}
                read => read?,
            }
            let arrived = &buffer.filled()[start..];
            if arrived.is_empty() {
                return Poll::Ready(Ok(()));
            }
            let Some(head) = &mut this.head else { return Poll::Ready(Ok(())) };
            head.extend(arrived);
            this.lent.has_answer_begun.set(head.starts_with(b"HTTP/"));
            // A head can end only with a line, so one that drips in is not parsed for every byte.
            let may_be_whole = arrived.contains(&b'\n') || head.len() >= kibar_core::limits::HEAD_BYTES;
            buffer.set_filled(start);
            if may_be_whole && let Some(tidied) = wire::tidy(head, this.bodies).map_err(io::Error::other)? {
                this.head = None;
                this.tidied = tidied.bytes.into();
                this.lent.reuse.set(tidied.reuse);
            }
        }
        buffer.put_slice(&this.tidied.split_to(this.tidied.len().min(buffer.remaining())));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Adapter {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        if let Some(origin) = self.origin.take() {
            self.unsent = wire::tidy_request(bytes, &origin).into();
            return Poll::Ready(Ok(bytes.len()));
        }
        ready!(self.poll_unsent(cx))?;
        self.lent.poll(|io| io.poll_write(cx, bytes))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        ready!(self.poll_unsent(cx))?;
        self.lent.poll(|io| io.poll_flush(cx))
    }

    /// Dropping the connection closes it, and cannot be held up by the other side.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// awc asks for these and never calls them.
impl ActixStream for Adapter {
    fn poll_read_ready(&self, _: &mut Context) -> Poll<io::Result<Ready>> {
        Poll::Ready(Ok(Ready::READABLE))
    }

    fn poll_write_ready(&self, _: &mut Context) -> Poll<io::Result<Ready>> {
        Poll::Ready(Ok(Ready::WRITABLE))
    }
}

impl std::fmt::Debug for Adapter {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Adapter")
    }
}
