//! A database that has lost its latest commits. A copy of its rows that is put back stands in for a replica.

use kibar_core::model::ids::{Cursor, SourceId};
use kibar_core::time::HOUR;

use super::membership::join;
use super::*;
use crate::export::Export;

fn cursor_of(store: &Arc<dyn Store>) -> Cursor {
    let mut export = Export::new(store.clone(), None, None).unwrap();
    export.by_ref().for_each(|line| _ = line.unwrap());
    export.cursor()
}

fn newest_id(store: &Arc<dyn Store>) -> SourceId {
    SourceId { number: store.read(|state| state.numbering.value()).unwrap().last_source }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn after_lost_commits_no_id_is_given_again_and_only_the_later_cursors_are_refused() {
    let database = TempDatabase::default();
    let (store, membership) = join(&database, 1, HOUR);
    write(&store, |state| _ = add_source(state, "http://kept.test/"));
    let kept = cursor_of(&store);
    database.sql("CREATE TABLE replica AS TABLE kibar.pairs");
    write(&store, |state| _ = add_source(state, "http://lost.test/"));
    let (lost, lost_id) = (cursor_of(&store), newest_id(&store));
    for step in [
        "DROP TABLE kibar.pairs",
        "CREATE TABLE kibar.pairs (LIKE replica, PRIMARY KEY (key))",
        "INSERT INTO kibar.pairs TABLE replica",
        "DELETE FROM kibar.sources WHERE url LIKE '%lost%'",
    ] {
        database.sql(step);
    }

    assert!(matches!(store.catch_up(), Err(Error::OtherServer)));
    write(&store, |state| _ = add_source(state, "http://later.test/"));
    assert!(matches!(membership.receive(&[]), Err(Error::OtherServer)));
    assert!(newest_id(&store) > lost_id);
    assert!(matches!(Export::new(store.clone(), Some(lost), None), Err(Error::StaleCursor(_))));
    let later = Export::new(store.clone(), Some(kept), None).unwrap().next().unwrap().unwrap();
    assert!(later.seq > Some(lost.seq));
    assert_eq!(store.summary().changes_after(kept.seq), 1);
    assert_whole(&store);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_folder_whose_store_is_in_a_database_opens_no_empty_one() {
    let database = TempDatabase::default();
    let folder = || Folder::lock(&database.path("data")).unwrap().unwrap();
    PostgresStore::open(&database.url, folder()).unwrap();
    assert!(matches!(SledStore::open(folder(), 0), Err(Error::Refused(why)) if why.contains("storage.url")));
}
