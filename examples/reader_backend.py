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
    reader_backend.py search ada 'ferry "new pier"'
    reader_backend.py read ada ENTRY
    reader_backend.py download ada > feeds.opml

The node answers timelines and searches. reader.db holds only what is this service's own: the users' stars, and their
choices. Those hold the URLs of private feeds, so only its owner may read that file.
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
from urllib.parse import quote, urlencode
from urllib.request import Request, urlopen

Record = dict[str, Any]

SCHEMA = """
CREATE TABLE IF NOT EXISTS position (cursor TEXT);
CREATE TABLE IF NOT EXISTS choices (
    user TEXT, source TEXT, url TEXT, is_private INTEGER, is_wanted INTEGER, PRIMARY KEY (user, source)
);
CREATE TABLE IF NOT EXISTS announced (entry TEXT PRIMARY KEY);
CREATE TABLE IF NOT EXISTS stars (entry TEXT, user TEXT, title TEXT, PRIMARY KEY (entry, user));
"""


class Problem(Exception):
    """The node's answer to a call that it did not carry out."""

    def __init__(self, error: HTTPError) -> None:
        problem = json.load(error)
        super().__init__(f"{problem['code']}: {problem['detail']}")
        self.code: str = problem["code"]


def fetch(path: str, body: Record | bytes | None = None) -> str:
    headers = {"Authorization": f"Bearer {os.environ['KIBAR_TOKEN']}"}
    data = json.dumps(body).encode() if isinstance(body, dict) else body
    try:
        with urlopen(Request(os.environ["KIBAR_API"] + path, data, headers), timeout=120) as response:
            return str(response.read().decode())
    except HTTPError as error:
        problem = Problem(error)
        if problem.code != "indexing":
            raise problem from None
        time.sleep(int(error.headers["Retry-After"]))
        return fetch(path, body)


def call(path: str, body: Record | bytes | None = None) -> list[Record]:
    """Returns the lines of the answer. Only the change stream has more than one."""
    return [json.loads(line) for line in fetch(path, body).strip().split("\n")]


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


def download(_: sqlite3.Connection, user: str) -> None:
    print(fetch(f"/v1/opml?{urlencode({'ref': user})}"), end="")


def timeline(db: sqlite3.Connection, user: str) -> None:
    """Starred entries come last if the node no longer has them."""
    [page] = call(f"/v1/entries?{urlencode({'ref': user})}")
    titles = {entry["id"]: entry["title"] or entry["url"] for entry in page["items"]}
    for entry, title in (titles | dict(db.execute("SELECT entry, title FROM stars WHERE user = ?", (user,)))).items():
        print(entry, title, sep="  ")


def search(_: sqlite3.Connection, user: str, text: str) -> None:
    [page] = call(f"/v1/entries?{urlencode({'ref': user, 'search': text, 'order': 'relevance'})}")
    for entry in page["items"]:
        print(entry["id"], entry["title"] or entry["url"], sep="  ")


def read(_: sqlite3.Connection, user: str, entry: str) -> None:
    """The node needs `full_text = true` for this. With the ref, it gives no entry that is only another user's."""
    [whole] = call("/v1/extract", {"entry": entry, "ref": user})
    print(whole["full_content"])


def star(db: sqlite3.Connection, user: str, entry: str) -> None:
    [starred] = call(f"/v1/entries/{quote(entry, safe='')}?{urlencode({'ref': user})}")
    with db:
        db.execute("REPLACE INTO stars VALUES (?, ?, ?)", (entry, user, starred["title"]))


def apply_changes(db: sqlite3.Connection, query: dict[str, str]) -> str:
    """Applies one page of the stream, and returns its cursor. The caller commits."""
    *records, end = call(f"/v1/changes?{urlencode(query)}")
    for record in records:
        if record["type"] == "delete":
            db.execute("DELETE FROM announced WHERE entry = ?", (record["id"],))
            # A star keeps an entry that is old, or whose feed nobody reads any more. Only a takedown ends it.
            if record["reason"] == "withdrawn":
                db.execute("DELETE FROM stars WHERE entry = ?", (record["id"],))
        elif not record["backlog"] and not record["edited"]:
            # An entry comes again when its page or its whole article has been read.
            is_new = db.execute("INSERT OR IGNORE INTO announced VALUES (?)", (record["id"],)).rowcount
            if is_new:
                print("News:", record["id"], flush=True)
    return str(end["cursor"])


def save_position(db: sqlite3.Connection, cursor: str) -> None:
    db.execute("DELETE FROM position")
    db.execute("INSERT INTO position VALUES (?)", (cursor,))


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
    # There may have been takedowns since the last cursor, so all deletions that the node has kept are read.
    with db:
        cursor = apply_changes(db, {"types": "delete"})
        while (later := apply_changes(db, {"types": "delete", "since": cursor})) != cursor:
            cursor = later
        save_position(db, cursor)


def read_changes(db: sqlite3.Connection) -> None:
    position = db.execute("SELECT cursor FROM position").fetchone()
    query = {"since": position[0] if position else "now", "wait": "30s" if position else "0s", "types": "entry,delete"}
    try:
        with db:
            save_position(db, apply_changes(db, query))
    except Problem as problem:
        if problem.code != "stale-cursor":
            raise
        start_again(db)


def follow(db: sqlite3.Connection) -> None:
    while True:
        try:
            read_changes(db)
        except (OSError, HTTPException, Problem) as error:
            print(f"Trying again in a second: {error}", file=sys.stderr)
            time.sleep(1)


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
        (search, ["user", "text"]),
        (read, ["user", "entry"]),
        (download, ["user"]),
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
