//! One line for each event, as `key=value` fields or as JSON.

use std::borrow::Cow;
use std::io::{self, Write};

use kibar_actors::wall_clock;
use kibar_core::text::is_unsafe;
use log::Log;
use log::kv::{self, Key, VisitSource, VisitValue};
use serde_json::Value;

use crate::stderr;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// `RUST_LOG` chooses the level. Without it, only Kibar's own lines are shown.
pub fn init(format: Format, default_level: &str) {
    let mut builder = env_logger::Builder::from_env(
        env_logger::Env::default().default_filter_or(format!("off,kibar={default_level}")),
    );
    builder.target(env_logger::Target::Pipe(Box::new(ToStderr))).format(move |out, record| {
        let mut fields = Fields(Vec::new());
        let _ = record.key_values().visit(&mut fields);
        let time = wall_clock();
        let level = record.level();
        let event = record.args().to_string();
        if format == Format::Json {
            write!(
                out,
                r#"{{"time":"{time}","level":"{}","event":{}"#,
                level.as_str().to_lowercase(),
                json(&event.into())
            )?;
            fields.0.iter().try_for_each(|(key, value)| write!(out, r#","{key}":{}"#, json(value)))?;
            return writeln!(out, "}}");
        }
        write!(out, "{time} {level:<5} {}", escaped(&event))?;
        let is_bare =
            |text: &str| !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || c == '"' || is_unsafe(c));
        for (key, value) in &fields.0 {
            write!(
                out,
                " {key}={}",
                value.as_str().filter(|text| is_bare(text)).map_or_else(|| json(value), String::from)
            )?;
        }
        writeln!(out)
    });
    let logger = builder.build();
    log::set_max_level(logger.filter());
    log::set_boxed_logger(Box::new(Logger(logger))).expect("the log is set up once");
    // The usual report of a panic would wait for standard error, and stop its thread.
    std::panic::set_hook(Box::new(|panic| log::error!(error:% = panic; "a fault in Kibar itself")));
}

/// The text with whatever could steer a terminal, or begin a new line, spelled out.
pub fn escaped(text: &str) -> Cow<'_, str> {
    let needs_escape = |c| is_unsafe(c) || matches!(c, '\u{2028}' | '\u{2029}');
    if !text.contains(needs_escape) {
        return text.into();
    }
    text.chars().map(|c| if needs_escape(c) { format!("\\u{:04x}", c as u32) } else { c.into() }).collect()
}

fn json(value: &Value) -> String {
    escaped(&value.to_string()).into()
}

/// The fields that have a value.
struct Fields(Vec<(String, Value)>);

impl<'a> VisitSource<'a> for Fields {
    fn visit_pair(&mut self, key: Key<'a>, value: kv::Value<'a>) -> Result<(), kv::Error> {
        let mut presence = Presence(true);
        value.visit(&mut presence)?;
        if !presence.0 {
            return Ok(());
        }
        let number = || value.to_u64().map(Value::from).or(value.to_f64().map(Value::from));
        let typed = number().or(value.to_bool().map(Value::from)).unwrap_or_else(|| value.to_string().into());
        self.0.push((key.to_string(), typed));
        Ok(())
    }
}

struct Presence(bool);

impl VisitValue<'_> for Presence {
    fn visit_any(&mut self, _: kv::Value) -> Result<(), kv::Error> {
        Ok(())
    }

    fn visit_null(&mut self) -> Result<(), kv::Error> {
        self.0 = false;
        Ok(())
    }
}

struct ToStderr;

impl Write for ToStderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        stderr::write_or_drop(line);
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Says so when lines have been dropped.
struct Logger(env_logger::Logger);

impl Log for Logger {
    fn enabled(&self, metadata: &log::Metadata) -> bool {
        self.0.enabled(metadata)
    }

    fn log(&self, record: &log::Record) {
        let lines = stderr::take_dropped();
        if lines > 0 {
            log::warn!(lines; "log lines were dropped, because standard error was not being read");
        }
        self.0.log(record);
    }

    fn flush(&self) {}
}
