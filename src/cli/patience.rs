//! Waiting while the search index is built.

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use kibar_actors::Error;

use crate::api::operation::Operation;
use crate::connection::Connection;

/// Asks until the index is ready, with a bar if standard error is a terminal. Each try itself waits for a while.
pub async fn call_patiently<O: Operation + Clone>(node: &Connection, operation: O) -> Result<O::Reply> {
    let mut bar = None;
    loop {
        let answer = node.call(operation.clone()).await;
        let Some(Error::Indexing { percent }) = answer.as_ref().err().and_then(anyhow::Error::downcast_ref) else {
            bar.iter().for_each(ProgressBar::finish_and_clear);
            return answer;
        };
        bar.get_or_insert_with(new_bar).set_position(u64::from(*percent));
    }
}

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("Building the search index [{bar:24}] {pos}%").expect("a valid template");
    ProgressBar::new(100).with_style(style.progress_chars("=> "))
}
