#[expect(dead_code, reason = "the example's `main`")]
#[path = "../../examples/reader.rs"]
mod reader;

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::node::Node;
use crate::site::Site;

#[test]
fn the_example_reader_follows_scheduled_exports() {
    let site = Site::new();
    let node = Node::new("export.dir = 'exports'");
    let urls = [site.feed("/a", &["Draft"]), site.feed("/b", &["Dropped"])];
    node.run(&format!("run --once {}", urls.join(" ")));
    site.feed("/a", &["Final", "More"]);
    node.run("run --once --now");
    node.run("remove s2");
    (0..2).for_each(|_| _ = node.run("run --once"));
    assert_eq!(node.path("exports").read_dir().unwrap().count(), 3, "a round without changes writes none");
    let listing = reader::catch_up(&node.path("exports"), &node.path("own")).unwrap();
    let words: Vec<_> = listing.lines().filter_map(|line| line.split(' ').next_back()).collect();
    assert_eq!(words, ["Sample", "More", "Final"]);
}

#[test]
fn a_sled_export_has_its_trees_and_never_overwrites() {
    let site = Site::new();
    let node = Node::new("");
    node.run(&format!("add {}", site.feed("/a", &["One", "Two"])));
    node.run("export --format sled --out copy");
    assert!(node.exits(1, "export --format sled --out copy").1.contains("exists already"));
    let db = sled::open(node.path("copy")).unwrap();
    let sizes = ["sources", "entries", "entries_by_source", "deletes"].map(|tree| db.open_tree(tree).unwrap().len());
    assert_eq!(sizes, [1, 2, 2, 0]);
    assert_eq!(
        db.open_tree("meta").unwrap().get("cursor").unwrap().unwrap(),
        node.column("export", "cursor").pop().unwrap()
    );
}

#[test]
fn an_export_goes_through_a_link_and_keeps_a_files_permissions() {
    let node = Node::new("");
    assert!(node.exits(0, "export").1.contains("no store at"));
    node.write("real", "old");
    fs::set_permissions(node.path("real"), Permissions::from_mode(0o600)).unwrap();
    symlink("real", node.path("link")).unwrap();
    node.run("export --out link");
    assert!(node.path("link").is_symlink() && node.read("real").contains("cursor"));
    assert_eq!(node.path("real").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(node.exits(1, "backup data").1.contains("not a regular file"));
    node.exits(2, "export --format sled --out -");
}

#[test]
fn restore_refuses_a_damaged_backup_and_a_store_with_data() {
    let site = Site::new();
    let node = Node::new("");
    node.run(&format!("add {}", site.feed("/a", &["One"])));
    let running = node.start("");
    node.run("backup copy");
    drop(running);
    let copy = fs::read(node.path("copy")).unwrap();
    let mut flipped = copy.clone();
    flipped[copy.len() / 2] ^= 1;
    for damaged in [&flipped[..], &copy[..copy.len() - 2], b"notes"] {
        node.write("damaged", damaged);
        assert!(node.exits(1, "--data new restore damaged").1.contains("backup"));
        assert!(!node.path("new/sled").exists());
    }
    assert!(
        node.exits(1, "--data dta backup copy").1.contains("no store")
            && node.exits(1, "backup config.toml").1.contains("no backup")
    );
    assert!(node.exits(1, "restore copy").1.contains("has data"));
    node.run("--data new restore copy");
    assert_eq!(node.run("--data new entries"), node.run("entries"));
    node.exits(1, &format!("--data new export --since {}", node.column("export", "cursor").pop().unwrap()));
}
