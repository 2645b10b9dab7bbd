"""A database with private certificates, other people's indexes and locks. Run under pg_virtualenv."""

import base64
import json
import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest
from conftest import KIBAR, SETTINGS

pytestmark = pytest.mark.skipif("PGPASSWORD" not in os.environ, reason="needs pg_virtualenv")


def sql(database, *statements):
    commands = [argument for statement in statements for argument in ("-c", statement)]
    return subprocess.check_output(["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", database, *commands], text=True).strip()


@pytest.fixture
def database():
    name = f"kibar_{uuid.uuid4().hex}"
    subprocess.run(["createdb", name], check=True)
    return name


def settings(database, host="127.0.0.1", query=""):
    """The user, the password and the port come from the PG variables."""
    return f'storage.url = "postgres://{host}/{database}?{query}"\n'


def refusal(folder, url_settings):
    (folder / "config.toml").write_text(SETTINGS + url_settings)
    done = subprocess.run([KIBAR, "status"], cwd=folder, capture_output=True, text=True, check=False)
    return done.stderr if done.returncode else None


@pytest.fixture(scope="module")
def keys():
    """Certificates as PostgreSQL's manual has people make them. Those without extensions have version 1."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "ca.ext").write_text("basicConstraints = critical, CA:TRUE")
        (folder / "san.ext").write_text("subjectAltName = IP:127.0.0.1")

        def make(name, common_name, issuer=None, extensions=""):
            steps = [f"req -new -nodes -subj /CN={common_name} -keyout {name}.key -out {name}.crt"]
            if issuer:
                steps.append(f"x509 -req -in {name}.crt -CA {issuer}.crt -CAkey {issuer}.key -out {name}.crt")
            steps[-1] += f" {extensions}" if issuer else " -x509"
            for step in steps:
                subprocess.run(["openssl", *step.split()], cwd=folder, check=True, capture_output=True)
            if issuer and issuer != "root":
                with (folder / f"{name}.crt").open("a") as chain:
                    chain.write((folder / f"{issuer}.crt").read_text())

        make("self", "localhost")
        make("root", "root")
        make("middle", "middle", "root", "-extfile ca.ext")
        make("old", "localhost", "middle")
        make("named", "localhost", "root", "-extfile san.ext")
        make("client", "client", "root")
        make("forged", "localhost", "client")
        for path in [folder, *folder.iterdir()] if os.geteuid() == 0 else []:
            shutil.chown(path, "postgres")
        yield folder
        sql("postgres", "ALTER SYSTEM RESET ALL", "SELECT pg_reload_conf()")


def serve_certificate(keys, name, version="TLSv1.3"):
    values = {"ssl": "on", "ssl_max_protocol_version": version, "ssl_ca_file": keys / "root.crt"}
    values |= {"ssl_cert_file": keys / f"{name}.crt", "ssl_key_file": keys / f"{name}.key"}
    changes = [f"ALTER SYSTEM SET {setting} = '{value}'" for setting, value in values.items()]
    sql("postgres", *changes, "SELECT pg_reload_conf(), pg_sleep(0.2)")


@pytest.mark.parametrize(
    ("certificate", "host", "mode", "root", "connects"),
    [
        ("self", "127.0.0.1", "require", None, True),
        ("self", "localhost", "verify-full", "self", True),
        ("self", "127.0.0.1", "verify-full", "self", False),
        ("self", "127.0.0.1", "require", "root", False),
        ("old", "127.0.0.1", "verify-ca", "root", True),
        ("old", "localhost", "verify-full", "root", True),
        ("old", "localhost", "verify-ca", "self", False),
        ("named", "127.0.0.1", "verify-full", "root", True),
        ("forged", "localhost", "verify-ca", "root", False),
    ],
)
def test_tls_connects_where_psql_does(database, keys, tmp_path, certificate, host, mode, root, connects):
    serve_certificate(keys, certificate)
    query = f"sslmode={mode}" + (f"&sslrootcert={keys}/{root}.crt" if root else "")
    psql = subprocess.run(["psql", f"postgres://{host}/{database}?{query}", "-c", ""], capture_output=True, check=False)
    assert (psql.returncode == 0) == connects
    assert (refusal(tmp_path, settings(database, host, query)) is None) == connects


def test_a_client_certificate_of_version_1_is_sent(database, keys, node):
    serve_certificate(keys, "old", "TLSv1.2")
    query = f"sslmode=verify-ca&sslrootcert={keys}/root.crt&sslcert={keys}/client.crt&sslkey={keys}/client.key"
    node.start(settings(database, query=query))
    names = f"SELECT client_dn FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE datname = '{database}'"
    assert "/CN=client" in sql("postgres", names)


def test_a_first_host_that_never_answers_is_passed_over(database, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hosts = f"127.0.0.1:{silent.getsockname()[1]},127.0.0.1:{os.environ['PGPORT']}"
        assert refusal(tmp_path, settings(database, hosts, "connect_timeout=1")) is None


def test_a_row_that_an_index_refuses_fails_only_its_source(database, node, site):
    sql(database, "CREATE PUBLICATION everything FOR ALL TABLES")
    node.start(settings(database))
    sql(database, "CREATE INDEX by_url ON kibar.entries (url)")
    link = f"{site.url}/{base64.urlsafe_b64encode(os.urandom(2400)).decode()}"
    site.routes["/long"] = (200, {}, f"<rss><channel><item><link>{link}</link></item></channel></rss>")
    (node.folder / "list.txt").write_text(f"{site.url}/long\n{site.feed('/good', 'One')}")
    node.call("import", "list.txt")
    node.until(lambda: [source["state"] for source in node.rows("sources")] == ["failing", "active"])
    assert "by_url" in node.rows("sources")[0]["last_error"]


def get(node, path):
    return urlopen(Request(f"http://{node.api}{path}", headers={"Authorization": "Bearer test"})).read().decode()


@contextmanager
def locked(database, table):
    with subprocess.Popen(
        ["psql", "-XqAt", database], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as psql:
        print(f"BEGIN; LOCK TABLE {table}; SELECT 'locked';", file=psql.stdin, flush=True)
        assert psql.stdout.readline() == "locked\n"
        yield


def test_a_locked_table_and_a_database_that_is_away_show_in_status_metrics_and_log(database, node, site):
    node.start(settings(database))
    with locked(database, "kibar.entries"):
        (node.folder / "list.txt").write_text(site.feed("/feed", "One"))
        node.call("import", "list.txt")
        node.await_log("a table may be locked")
        status = json.loads(get(node, "/v1/status"))
        assert "a write has waited" in status["problem"]
        assert status["write_wait_seconds"] > 5
    node.until(lambda: node.rows("entries"))

    with locked(database, "kibar.pairs"):
        node.await_log("the database is away")
        with pytest.raises(HTTPError) as refusal:
            get(node, "/")
        assert "needs attention" in refusal.value.read().decode()
        assert "this node has joined the cluster again" not in (node.folder / "log").read_text()
    node.await_log("this node has joined the cluster again")

    end_sessions = f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{database}'"
    sql("postgres", f"ALTER DATABASE {database} ALLOW_CONNECTIONS false", end_sessions)
    node.until(lambda: "kibar_database_away 1" in get(node, "/metrics"))
    assert "the database is away" in node.call("status")


def test_the_timeline_has_one_users_newest_entries_without_doubles(database, node, site):
    node.start(settings(database))
    for path, ref in [("/old", "ada"), ("/new", "bob"), ("/newest", "eve")]:
        posts = "".join(
            f"<item><title>{title}</title><guid>{title}</guid><pubDate>2024-03-0{day}</pubDate></item>"
            for title, day in [(path, 2 + ["/old", "/new", "/newest"].index(path)), ("Both", 1)]
        )
        site.routes[path] = (200, {}, f"<rss><channel>{posts}</channel></rss>")
        node.call("add", site.url + path, "--ref", ref)
    site.routes["/old"] = (301, {"Location": "/new"}, "")
    for _ in range(3):
        node.call("refresh", f"{site.url}/old", "--wait")
    timeline = "SELECT title FROM kibar.timeline WHERE ref = '{}' ORDER BY date DESC"
    assert sql(database, timeline.format("ada")).split() == ["/new", "/old", "Both"]
    assert sql(database, timeline.format("bob")).split() == ["/new", "Both"]
    site.routes["/new"] = (301, {"Location": "/newest"}, "")
    for _ in range(3):
        node.call("refresh", f"{site.url}/new", "--wait")
    assert sql(database, timeline.format("ada")).split() == ["/newest", "/new", "/old", "Both"]


def test_an_index_whose_function_fails_costs_only_that_source(database, node, site):
    node.start(settings(database))
    function = "CREATE FUNCTION rules(t text) RETURNS regconfig IMMUTABLE LANGUAGE sql AS 'SELECT t::regconfig'"
    sql(database, f"{function}; CREATE INDEX ON kibar.entries USING gin (to_tsvector(rules(title), title))")
    (node.folder / "list.txt").write_text(f"{site.feed('/bad', 'klingon')}\n{site.feed('/good', 'english')}")
    node.call("import", "list.txt")
    node.until(lambda: [source["state"] for source in node.rows("sources")] == ["failing", "active"])
