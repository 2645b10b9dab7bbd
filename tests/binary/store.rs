use std::fs;
use std::path::Path;

use crate::node::{BINARY, Node, until};
use crate::site::Site;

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
    let (site, node) = (Site::new(), Node::new(""));
    let running = node.start(&site.feed("/a", &["One"]));
    until("entry", || node.run("export").contains("One"));
    drop(running);
    node.write("data/sled/snap.0000000FFFFFFFFF.generating", "torn");
    assert_eq!(node.titles(), ["One"]);
    node.run("verify");
}

#[test]
fn a_failed_write_exits_1_with_the_cause_and_the_store_comes_back_whole() {
    let (site, node) = (Site::new(), Node::new(""));
    let titles: Vec<_> = (0..400)
        .map(|n| format!("{:x}", (n + 1_u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835)))
        .collect();
    let urls: Vec<_> =
        (0..20).map(|n| site.feed(&format!("/{n}"), &Vec::from_iter(titles.iter().map(String::as_str)))).collect();
    node.write("list.txt", urls.join("\n"));
    node.run("import list.txt");
    // Past this size limit, writing to a file fails as it does on a full disk.
    let limited = node
        .command("/bin/sh")
        .args(["-c", "trap '' XFSZ; ulimit -f 1100; exec \"$0\" run --once", BINARY])
        .output()
        .unwrap();
    let log = String::from_utf8_lossy(&limited.stderr);
    assert!(limited.status.code() == Some(1) && log.contains("the store failed") && log.contains("too large"), "{log}");
    node.run("verify");
    node.run("run --once --now");
    assert_eq!(node.titles().len(), 8000);
}

/// The fixture was written by the first release, and is never made anew: a later format must migrate it.
#[test]
fn a_store_and_a_backup_of_format_1_open_whole() {
    let (fixture, node) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1"), Node::new(""));
    let unpacked =
        node.command("tar").env("PATH", "/usr/bin:/bin").arg("-xzf").arg(fixture.join("data.tar.gz")).status();
    assert!(unpacked.unwrap().success());
    node.run(&format!("--data restored restore {}", fixture.join("backup").display()));
    for data in ["data", "restored"] {
        node.run(&format!("--data {data} verify"));
        let (found, expected) =
            (node.rows(&format!("--data {data} export")), fs::read_to_string(fixture.join("export.jsonl")).unwrap());
        assert_eq!(found.len(), expected.lines().count());
        for (found, expected) in found.iter().zip(expected.lines()).filter(|(found, _)| found["type"] != "cursor") {
            let expected: serde_json::Map<_, _> = serde_json::from_str(expected).unwrap();
            assert!(expected.iter().all(|(field, value)| found[field] == *value), "{found} is not {expected:?}");
        }
        assert!(node.run(&format!("--data {data} publisher list")).contains("asked by mail"));
        assert!(node.run(&format!("--data {data} requests busy.test")).contains("429"));
    }
}
