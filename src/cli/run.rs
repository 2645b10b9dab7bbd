//! The command `run`: its lists, and its summary.

use anyhow::Result;
use kibar_actors::ImportOptions;
use kibar_actors::views::Imported;
use kibar_core::config::Config;
use kibar_core::time::SECOND;

use super::args::SettingsSource;
use super::import::{self, List, Tally};
use crate::connection::Connection;
use crate::output::Output;
use crate::run::Run;
use crate::stderr;

pub async fn run(args: Run, config: Config, source: SettingsSource, out: Output) -> Result<()> {
    let lists = (1..)
        .zip(&args.sources)
        .map(|(place, argument)| List::of_argument(place, argument))
        .collect::<Result<Vec<_>>>()?;
    for note in lists.iter().flat_map(List::notes) {
        log::warn!("{note}");
    }
    let import = async |node: &Connection| {
        if !lists.is_empty() {
            let warn =
                |place: String, line: &Imported| log::warn!(place, url = line.url, error = line.error; "not imported");
            let Tally { added, known, rejected, .. } =
                import::subscribe(node, lists, ImportOptions::default(), |_| Ok(()), warn).await?;
            log::info!(added, known, rejected; "imported");
        }
        Ok(())
    };
    let summary = args.execute(config, move || source.read().map_err(|error| format!("{error:#}")), import).await?;
    if !stderr::flush_unless_stalled() {
        // Standard output may be the same unread pipe, and the summary is not worth hanging for.
        std::thread::spawn(|| {
            std::thread::sleep(SECOND);
            std::process::exit(0)
        });
    }
    out.report(&summary)
}
