use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::node::{BINARY, Node, until};
use crate::site::Site;

/// Runs a command that must exit 1, and returns its log. Past the limit, which counts blocks, writing to a file fails
/// as it does on a full disk.
fn fails_on_a_full_disk(node: &Node, limit: u32, line: &str) -> String {
    let script = format!("trap '' XFSZ; ulimit -f {limit}; exec \"$0\" {line}");
    let output = node.command("/bin/sh").args(["-c", &script, BINARY]).output().unwrap();
    let log = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{log}");
    log
}

/// Gives the node the data folder that a release wrote, and returns the folder of the fixture.
fn unpack_format(node: &Node, format: u32) -> PathBuf {
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{format}"));
    let unpacked =
        node.command("tar").env("PATH", "/usr/bin:/bin").arg("-xzf").arg(fixture.join("data.tar.gz")).status();
    assert!(unpacked.unwrap().success());
    fixture
}

#[test]
fn a_folder_that_is_not_ours_or_is_newer_is_refused_untouched() {
    for (file, content, words) in
        [("data/notes.txt", "mine", "not a Kibar store"), ("data/FORMAT", "kibar store format 99\n", "newer Kibar")]
    {
        let node = Node::new("");
        node.write(file, content);
        assert!(node.exits(1, "run --once").1.contains(words));
        assert_eq!((node.path("data").read_dir().unwrap().count(), node.read(file)), (1, content.into()));
    }
}

#[test]
fn a_kill_and_a_torn_snapshot_lose_nothing_that_was_exported() {
    let site = Site::new();
    let node = Node::new("");
    let running = node.start(&site.feed("/a", &["One"]));
    until("entry", || node.run("export").contains("One"));
    drop(running);
    node.write("data/sled/snap.0000000FFFFFFFFF.generating", "torn");
    assert_eq!(node.titles(), ["One"]);
    node.run("verify");
}

#[test]
fn a_failed_write_exits_1_with_the_cause_and_the_store_comes_back_whole() {
    let site = Site::new();
    let node = Node::new("");
    let titles: Vec<_> = (0..400)
        .map(|n| format!("{:x}", (n + 1_u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)))
        .collect();
    let urls: Vec<_> =
        (0..20).map(|n| site.feed(&format!("/{n}"), &Vec::from_iter(titles.iter().map(String::as_str)))).collect();
    node.write("list.txt", urls.join("\n"));
    node.run("import list.txt");
    let log = fails_on_a_full_disk(&node, 1100, "run --once");
    assert!(log.contains("the store failed") && log.contains("too large"), "{log}");
    node.run("verify");
    node.run("run --once --now");
    assert_eq!(node.titles().len(), 8000);
}

/// Each fixture was written by a release, and is never made anew: a later format must migrate it.
#[test]
fn a_store_and_a_backup_of_every_released_format_open_whole() {
    for format in [1, 2, 3] {
        let node = Node::new("");
        let fixture = unpack_format(&node, format);
        node.run(&format!("--data restored restore {}", fixture.join("backup").display()));
        for data in ["data", "restored"] {
            node.run(&format!("--data {data} verify"));
            let mut found = node.rows(&format!("--data {data} export"));
            if format == 1 {
                assert_eq!(found.extract_if(.., |record| record["type"] == "subscription").count(), 1);
            }
            assert_has_every_field(&found, &fs::read_to_string(fixture.join("export.jsonl")).unwrap(), format);
            assert!(node.run(&format!("--data {data} publisher list")).contains("asked by mail"));
            assert!(node.run(&format!("--data {data} requests busy.test")).contains("429"));
        }
    }
}

fn assert_has_every_field(records: &[Value], export: &str, format: u32) {
    assert_eq!(records.len(), export.lines().count());
    for line in export.lines() {
        let mut expected: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
        if expected["type"] == "cursor" {
            continue;
        }
        let found = records.iter().find(|found| found["id"] == expected["id"]).unwrap();
        // Format 2 gave a source the tags of its subscribers. It is exported again without them.
        if format == 2 && expected["type"] == "source" && expected["tags"] == serde_json::json!(["news"]) {
            expected.insert("tags".into(), Value::Array(Vec::new()));
            assert!(found["seq"].as_u64() > expected.remove("seq").unwrap().as_u64());
        }
        // A story is exported again with its new fields.
        if format < 3 && expected["type"] == "story" {
            assert!(found["seq"].as_u64() > expected.remove("seq").unwrap().as_u64() && found["reports"] == 3);
        }
        assert!(has_all_of(found, &expected.into()), "{found} is not {line}");
    }
}

fn has_all_of(found: &Value, expected: &Value) -> bool {
    match (found, expected) {
        (_, Value::Object(fields)) => fields.iter().all(|(field, value)| has_all_of(&found[field], value)),
        (Value::Array(found), Value::Array(expected)) => {
            found.len() == expected.len() && found.iter().zip(expected).all(|(found, it)| has_all_of(found, it))
        }
        _ => found == expected,
    }
}

/// In this backup, the private feeds of ada and bob have both lapsed to one URL, which eve has then added.
#[test]
fn private_sources_that_format_2_has_merged_come_apart() {
    let node = Node::new("");
    node.run(&format!("restore {}/tests/fixtures/format-2/merged-backup", env!("CARGO_MANIFEST_DIR")));
    node.run("verify");
    let titles_of = |user: &str| {
        let source = node.rows(&format!("sources --ref {user}")).remove(0);
        assert_eq!(source["same_as"], Value::Null);
        node.column(&format!("entries {}", source["id"].as_str().unwrap()), "title")
    };
    assert_eq!(titles_of("ada"), ["free", "ada"]);
    assert_eq!(titles_of("bob"), ["free", "bob"]);
    assert_eq!(titles_of("eve"), [""; 0]);
    assert_eq!(node.rows("sources --ref eve")[0]["subscription"]["tags"][0], "Mine");

    node.write("list.txt", node.column("sources --ref mal", "url").remove(0));
    assert_eq!(node.column("import list.txt --ref newcomer", "status"), ["added"]);
}

#[test]
fn a_subscription_that_was_acknowledged_outlives_a_kill_and_its_id_is_never_given_again() {
    let site = Site::new();
    let node = Node::new("");
    let mut ids = Vec::new();
    for turn in 0..3 {
        let running = node.start("");
        let request = serde_json::json!({"url": site.feed(&format!("/{turn}"), &["One"])});
        let (status, answer) = running.ask("POST /v1/add", &request.to_string());
        drop(running);
        assert_eq!(status, 200, "{answer}");
        let added: serde_json::Value = serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap();
        ids.push(added["id"].as_str().unwrap().to_owned());
    }
    assert_eq!(node.column("sources", "id"), ids);
}

#[test]
fn a_store_whose_log_is_cut_short_says_to_restore_and_goes_on_only_when_told_to() {
    let site = Site::new();
    let node = Node::new("");
    node.run(&format!("add {}", site.feed("/a", &["One"])));
    fs::File::options().write(true).open(node.path("data/sled/db")).unwrap().set_len(100).unwrap();
    let error = node.exits(1, "sources").1;
    assert!(error.contains("damaged") && error.contains("restore") && !error.contains("panic"), "{error}");

    fs::remove_file(node.path("data/sled/synced")).unwrap();
    assert_ne!(node.column(&format!("add {}", site.feed("/b", &["Two"])), "id"), ["s1"]);
}

#[test]
fn a_backup_or_an_export_clears_away_the_drafts_of_killed_ones_but_not_of_running_ones() {
    for command in ["backup out/copy", "export --out out/copy", "export --format sled --out out/copy"] {
        let node = Node::new("");
        node.run("status");
        node.write("out/.kibar-killed.partial", "half");
        node.write("out/.kibar-folder.partial/db", "half");
        node.write("out/.kibar-running.partial", "half");
        let running = fs::File::open(node.path("out/.kibar-running.partial")).unwrap();
        running.lock().unwrap();
        node.run(command);
        let mut names = Vec::from_iter(node.path("out").read_dir().unwrap().map(|entry| entry.unwrap().file_name()));
        names.sort();
        assert_eq!(names, [".kibar-running.partial", "copy"], "{command}");
    }
}

#[test]
fn a_migration_on_a_full_disk_leaves_format_1_whole_and_works_once_there_is_room() {
    let node = Node::new("");
    unpack_format(&node, 1);
    let limited = fails_on_a_full_disk(&node, 100, "status");
    assert!(limited.contains("could not be migrated") && limited.contains("nothing is lost"), "{limited}");
    assert_eq!(node.read("data/FORMAT"), "kibar store format 1\n");
    assert!(!node.path("data/sled.partial").exists());
    assert_eq!(node.titles().len(), 5);
    assert_eq!(node.read("data/FORMAT"), "kibar store format 3\n");
}

#[test]
fn a_start_that_fails_on_a_busy_port_is_no_unclean_stop() {
    let busy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let node = Node::new(&format!("public.listen = '{}'", busy.local_addr().unwrap()));
    node.exits(1, "run");
    assert!(!node.exits(0, "run --once").1.contains("not clean"));
}

#[test]
fn other_users_cannot_read_the_store_in_an_open_data_folder() {
    let node = Node::new("");
    let mode = |name| node.path(name).metadata().unwrap().permissions().mode() & 0o777;
    let open_up = |name| fs::set_permissions(node.path(name), PermissionsExt::from_mode(0o755)).unwrap();
    fs::create_dir(node.path("data")).unwrap();
    open_up("data");
    node.run("entries --search ferry");
    assert_eq!(["data", "data/sled", "data/index"].map(mode), [0o755, 0o700, 0o700]);
    open_up("data/sled");
    node.run("status");
    assert_eq!(mode("data/sled"), 0o700);
}

#[test]
fn a_mistake_in_the_databases_url_is_a_bad_setting() {
    let node = Node::new("storage.url = 'postgres://127.0.0.1:1/kibar?sslmode=bogus'");
    assert!(node.exits(2, "status").1.contains("sslmode must be"));
}
