#!/usr/bin/env python3
"""The back end of a feed reader with many users. It needs only Python's standard library and a running node.

Give it a token of its own, which can act for a user but cannot download a backup or remove a feed for everyone:

    [api.tokens.reader-app]
    token = "..."
    role = "subscribe"

    export KIBAR_API=http://127.0.0.1:7878 KIBAR_TOKEN=...
    reader_backend.py follow &
    reader_backend.py subscribe ada https://example.com/
    reader_backend.py subscribe_privately ada 'https://example.com/paid?key=SECRET'
    reader_backend.py upload ada feeds.opml
    reader_backend.py timeline ada

It keeps a copy of the node's records in reader.db, beside what is its own: the users' choices and their stars.
The choices hold the URLs of private feeds, so only its owner may read that file.
"""

import argparse
import json
import os
import sqlite3
import sys
import time
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import Request, urlopen

Record = dict[str, Any]

SCHEMA = """
CREATE TABLE IF NOT EXISTS records (id TEXT PRIMARY KEY, type TEXT, source TEXT, ref TEXT, json TEXT);
CREATE INDEX IF NOT EXISTS records_by_source ON records (source);
CREATE INDEX IF NOT EXISTS records_by_ref ON records (ref);
CREATE TABLE IF NOT EXISTS position (cursor TEXT);
CREATE TABLE IF NOT EXISTS choices (
    user TEXT, source TEXT, url TEXT, is_private INTEGER, is_wanted INTEGER, PRIMARY KEY (user, source)
);
CREATE TABLE IF NOT EXISTS stars (entry TEXT, user TEXT, PRIMARY KEY (entry, user));
"""


class Problem(Exception):
    """The node's answer to a call that it did not carry out."""

    def __init__(self, error: HTTPError) -> None:
        problem = json.load(error)
        super().__init__(f"{problem['code']}: {problem['detail']}")
        self.code: str = problem["code"]


def call(path: str, body: Record | bytes | None = None) -> list[Record]:
    """Returns the lines of the answer. Only the change stream has more than one."""
    headers = {"Authorization": f"Bearer {os.environ['KIBAR_TOKEN']}"}
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    try:
        with urlopen(Request(os.environ["KIBAR_API"] + path, data, headers), timeout=120) as response:
            return [json.loads(line) for line in response.read().splitlines()]
    except HTTPError as error:
        raise Problem(error) from None


def remember(db: sqlite3.Connection, user: str, source: str, url: str, is_private: bool) -> None:
    """A list may name a feed that the user has privately, and that must not make it public."""
    with db:
        db.execute("DELETE FROM choices WHERE user = ? AND source = ? AND NOT is_wanted", (user, source))
        db.execute("INSERT OR IGNORE INTO choices VALUES (?, ?, ?, ?, TRUE)", (user, source, url, is_private))


def subscribe(db: sqlite3.Connection, user: str, url: str) -> None:
    [source] = call("/v1/add", {"url": url, "ref": user})
    remember(db, user, source["id"], source["url"], is_private=False)
    print(f"Subscribed to {source['url']}")


def subscribe_privately(db: sqlite3.Connection, user: str, url: str) -> None:
    """The node never shows a private URL again, so it is kept as the user gave it."""
    [source] = call("/v1/add", {"url": url, "ref": user, "private": True})
    remember(db, user, source["id"], url, is_private=True)
    print(f"Subscribed to {source['url']}")


def upload(db: sqlite3.Connection, user: str, file: str) -> None:
    """The node reads the file and bounds it. Its folders become this user's tags."""
    [report] = call(f"/v1/import?{urlencode({'ref': user})}", Path(file).read_bytes())
    accepted = [answer for answer in report["items"] if answer["status"] != "rejected"]
    for answer in accepted:
        remember(db, user, answer["id"], answer["url"], is_private=False)
    print(f"Subscribed to {len(accepted)} feeds, and rejected {report['rejected']}")


def unsubscribe(db: sqlite3.Connection, user: str, url: str) -> None:
    [source] = call("/v1/remove", {"source": url, "ref": user})
    with db:
        db.execute("REPLACE INTO choices VALUES (?, ?, ?, FALSE, FALSE)", (user, source["id"], url))


def star(db: sqlite3.Connection, user: str, entry: str) -> None:
    """Ids can be guessed, and the copy holds everyone's private entries."""
    if entry not in visible_entries(db, user):
        sys.exit("there is no such entry")
    with db:
        db.execute("REPLACE INTO stars VALUES (?, ?)", (entry, user))


def apply(db: sqlite3.Connection, record: Record) -> None:
    if record["type"] == "cursor":
        db.execute("DELETE FROM position")
        db.execute("INSERT INTO position VALUES (?)", (record["cursor"],))
    elif record["type"] == "delete":
        # A star keeps an entry that is old, or whose feed nobody reads any more. Only a takedown ends it.
        if record["reason"] == "withdrawn":
            db.execute("DELETE FROM stars WHERE entry = ?", (record["id"],))
        db.execute("DELETE FROM records WHERE id = ? AND id NOT IN (SELECT entry FROM stars)", (record["id"],))
    else:
        row = (record["id"], record["type"], record.get("source"), record.get("ref"), json.dumps(record))
        db.execute("REPLACE INTO records VALUES (?, ?, ?, ?, ?)", row)


def start_again(db: sqlite3.Connection) -> None:
    """The node may have been restored from a backup, which lacks the users' later choices."""
    choices = db.execute("SELECT user, url, is_private, is_wanted FROM choices ORDER BY rowid").fetchall()
    for user, url, is_private, is_wanted in choices:
        try:
            if is_wanted:
                call("/v1/import", {"sources": [{"url": url, "private": bool(is_private)}], "ref": user})
            else:
                call("/v1/remove", {"source": url, "ref": user})
        except Problem as problem:
            if problem.code != "not-found":
                raise
    with db:
        db.execute("DELETE FROM records WHERE id NOT IN (SELECT entry FROM stars)")
        db.execute("DELETE FROM position")


def read_changes(db: sqlite3.Connection) -> None:
    position = db.execute("SELECT cursor FROM position").fetchone()
    query = {"since": position[0], "wait": "30s"} if position else {}
    try:
        records = call(f"/v1/changes?{urlencode(query)}")
    except Problem as problem:
        if problem.code != "stale-cursor":
            raise
        start_again(db)
        return
    # The records and their cursor are one transaction, so a kill loses nothing.
    with db:
        for record in records:
            apply(db, record)


def follow(db: sqlite3.Connection) -> None:
    while True:
        try:
            read_changes(db)
        except (OSError, HTTPException, Problem) as error:
            print(f"Trying again in a second: {error}", file=sys.stderr)
            time.sleep(1)


def select(db: sqlite3.Connection, condition: str, value: str) -> list[Record]:
    return [json.loads(text) for (text,) in db.execute(f"SELECT json FROM records WHERE {condition}", (value,))]


def entries_of(db: sqlite3.Connection, source_id: str) -> list[Record]:
    """A source that is held names the one that now has its new entries. That one may list its last posts too."""
    entries: list[Record] = []
    visited: set[str] = set()
    while source_id and source_id not in visited:
        visited.add(source_id)
        known = {(entry["url"], entry["title"]) for entry in entries}
        own = select(db, "type = 'entry' AND source = ?", source_id)
        entries += [entry for entry in own if (entry["url"], entry["title"]) not in known]
        source_id = next((source["same_as"] for source in select(db, "id = ?", source_id)), "")
    return entries


def visible_entries(db: sqlite3.Connection, user: str) -> dict[str, Record]:
    entries = select(db, "id IN (SELECT entry FROM stars WHERE user = ?)", user)
    for subscription in select(db, "ref = ?", user):
        entries += entries_of(db, subscription["source"])
    return {entry["id"]: entry for entry in entries}


def timeline(db: sqlite3.Connection, user: str) -> None:
    entries = visible_entries(db, user).values()
    for entry in sorted(entries, key=lambda entry: entry["published"] or entry["first_seen"], reverse=True):
        print(entry["id"], entry["title"] or entry["url"], sep="  ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)
    for function, names in [
        (follow, []),
        (subscribe, ["user", "url"]),
        (subscribe_privately, ["user", "url"]),
        (upload, ["user", "file"]),
        (unsubscribe, ["user", "url"]),
        (star, ["user", "entry"]),
        (timeline, ["user"]),
    ]:
        command = commands.add_parser(function.__name__)
        command.set_defaults(function=function)
        for name in names:
            command.add_argument(name)
    arguments = vars(parser.parse_args())
    os.umask(0o077)
    db = sqlite3.connect("reader.db")
    db.executescript(SCHEMA)
    try:
        arguments.pop("function")(db, **arguments)
    except (OSError, Problem) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
