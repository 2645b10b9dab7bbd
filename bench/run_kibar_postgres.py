#!/usr/bin/env python3
"""Kibar as in run_kibar.py, with its store on a private, default-configured PostgreSQL. Usage: DIR"""

from harness import bench, sh
from postgres import Postgres
from rig import KIBAR

with bench() as b, Postgres() as server:
    settings = f'policy.icons = false\nnetwork.allow_private = ["127.0.0.0/8"]\nstorage.url = "{server.url}"\n'
    (b.work / "config.toml").write_text(settings)
    cold = server.measured(lambda: b.run([KIBAR, "run", "--once", b.feeds]))
    warm = server.measured(lambda: b.run([KIBAR, "run", "--once", "--now"]))
    entries = int(server.sql("SELECT count(*) FROM kibar.entries"))
    b.report("kibar on PostgreSQL", sh(KIBAR, "--version"), cold, warm, server.bytes_used(), entries)
