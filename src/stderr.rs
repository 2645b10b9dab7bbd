//! Standard error, written by a thread of its own, so that a reader that stalls stops nothing else.

use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use indicatif::ProgressBar;

/// Log lines past this many unwritten bytes are dropped.
const BACKLOG_BYTES: usize = 8_000_000;
/// A reader that takes nothing for this long has stalled.
const PATIENCE: Duration = Duration::from_secs(2);

static BACKLOG: AtomicUsize = AtomicUsize::new(0);
static DROPPED: AtomicUsize = AtomicUsize::new(0);
static WRITER: LazyLock<mpsc::Sender<Order>> = LazyLock::new(|| {
    let (sender, orders) = mpsc::channel();
    std::thread::spawn(move || carry_out(&orders));
    sender
});

type BarChange = Box<dyn FnOnce(&mut Option<ProgressBar>) + Send>;

enum Order {
    Write(Vec<u8>),
    ChangeBar(BarChange),
    Confirm(mpsc::Sender<()>),
}

fn carry_out(orders: &mpsc::Receiver<Order>) {
    let mut bar: Option<ProgressBar> = None;
    for order in orders {
        match order {
            Order::Write(line) => {
                let write = || _ = io::stderr().write_all(&line);
                match &bar {
                    Some(bar) => bar.suspend(write),
                    None => write(),
                }
                BACKLOG.fetch_sub(line.len(), Ordering::Relaxed);
            }
            Order::ChangeBar(change) => change(&mut bar),
            Order::Confirm(waiter) => _ = waiter.send(()),
        }
    }
}

/// Writes a line that is never dropped.
pub fn write(line: Vec<u8>) {
    BACKLOG.fetch_add(line.len(), Ordering::Relaxed);
    let _ = WRITER.send(Order::Write(line));
}

/// Writes a line unless too many are unwritten.
pub fn write_or_drop(line: &[u8]) {
    if BACKLOG.load(Ordering::Relaxed) < BACKLOG_BYTES {
        write(line.to_vec());
    } else {
        DROPPED.fetch_add(1, Ordering::Relaxed);
    }
}

/// Returns how many lines have been dropped, once there is room to say so.
pub fn take_dropped() -> usize {
    if BACKLOG.load(Ordering::Relaxed) < BACKLOG_BYTES / 2 { DROPPED.swap(0, Ordering::Relaxed) } else { 0 }
}

/// Changes the progress bar that lines step around.
pub fn change_bar(change: impl FnOnce(&mut Option<ProgressBar>) + Send + 'static) {
    let _ = WRITER.send(Order::ChangeBar(Box::new(change)));
}

/// Waits until all is written. Returns `false` if the reader has stalled.
pub fn flush_unless_stalled() -> bool {
    let confirmation = ask_for_confirmation();
    loop {
        let backlog = BACKLOG.load(Ordering::Relaxed);
        if confirmation.recv_timeout(PATIENCE).is_ok() {
            return true;
        }
        if BACKLOG.load(Ordering::Relaxed) >= backlog {
            return false;
        }
    }
}

/// Waits until all is written, however long that takes.
pub fn flush() {
    let _ = ask_for_confirmation().recv();
}

fn ask_for_confirmation() -> mpsc::Receiver<()> {
    let (waiter, confirmation) = mpsc::channel();
    let _ = WRITER.send(Order::Confirm(waiter));
    confirmation
}

pub struct FlushOnDrop;

impl Drop for FlushOnDrop {
    fn drop(&mut self) {
        flush_unless_stalled();
    }
}
