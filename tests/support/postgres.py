"""Starts a real PostgreSQL or PgBouncer on a free loopback port, in a temporary folder."""

import itertools
import os
import pwd
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.ports import free_port

USER = "tensord"
SHUTDOWN_SIGNALS = {"fast": signal.SIGINT, "immediate": signal.SIGQUIT}


def program(name):
    """Debian keeps the server's programs off the PATH, in a folder for each version."""
    installed = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    found = max(installed, key=lambda path: float(path.parts[-3]), default=shutil.which(name))
    if not found:
        raise RuntimeError(f"{name} is not installed; it comes with the postgresql package")
    return found


def _unprivileged():
    """Arguments for subprocess: PostgreSQL and PgBouncer refuse to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _hand_over(path):
    owner = _unprivileged()
    os.chown(path, owner.get("user", -1), owner.get("group", -1))


class Postgres:
    """A running server with an empty database at `url`. Keywords are settings of the server.

    Given a `primary`, it is instead a streaming standby of that one.
    """

    def __init__(self, primary=None, **settings):
        self.port = free_port()
        self.password = primary.password if primary else secrets.token_hex(12)
        self.process = None
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": ""} | settings
        self._numbers = itertools.count()
        self._folder = tempfile.TemporaryDirectory(prefix="tensord-postgres-")
        self._root = Path(self._folder.name)
        self._env = {k: v for k, v in os.environ.items() if not k.startswith("PG")}
        self._as_owner = {"cwd": self._root, "env": self._env, **_unprivileged()}
        self.url = self.url_of("postgres")
        _hand_over(self._root)
        if primary:
            self._copy(primary)
            self.start_as_standby(primary)
        else:
            self._initialise()
            self.start()

    def _initialise(self):
        password_file = self._root / "password"
        password_file.write_text(self.password)
        _hand_over(password_file)
        options = ["--no-sync", "--no-locale", "--encoding=UTF8", "--auth=scram-sha-256"]
        command = [program("initdb"), *options, "-U", USER, "--pwfile", password_file, "data"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, **self._as_owner)

    def _copy(self, primary):
        options = ["--no-sync", "--checkpoint=fast", "--wal-method=fetch", "--no-manifest"]
        command = [program("pg_basebackup"), *options, "--dbname", primary.url, "--pgdata", "data"]
        subprocess.run(command, check=True, **self._as_owner)

    def start_as_standby(self, primary):
        (self._root / "data" / "standby.signal").touch()
        self._settings["primary_conninfo"] = primary.url
        self.start()

    def promote(self):
        assert self.sql("SELECT pg_promote()") == "t"

    def reload(self, setting, value):
        """Changes a setting of the running server, and waits until it is in force."""
        self.sql(f"ALTER SYSTEM SET {setting} = '{value}'")
        self.sql("SELECT pg_reload_conf()")
        deadline = time.monotonic() + 120
        while self.sql(f"SHOW {setting}") != value:
            assert time.monotonic() < deadline, f"{setting} did not change"

    def url_of(self, database):
        return f"postgresql://{USER}:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        """The URL of another empty database."""
        name = f"store{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name}")
        return self.url_of(name)

    def new_owned_database(self):
        """The name of an ordinary role and of an empty database that it owns, and their URL."""
        name = f"owned{next(self._numbers)}"
        self.sql(f"CREATE ROLE {name} LOGIN PASSWORD '{self.password}'")
        self.sql(f"CREATE DATABASE {name} OWNER {name}")
        return name, self.url_of(name).replace(USER, name, 1)

    def end_connections(self, database):
        ending = "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity"
        self.sql(f"{ending} WHERE datname = '{database}'")

    def client(self, name, *arguments, stdin=None):
        """What one of PostgreSQL's client programs prints, as bytes."""
        command = [program(name), *arguments]
        done = subprocess.run(command, input=stdin, capture_output=True, env=self._env, check=False)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def sql(self, statement, url=None):
        """The rows as lines of text, with `|` between columns."""
        options = ["--no-psqlrc", "--quiet", "--no-align", "--tuples-only"]
        return self.client("psql", *options, "-c", statement, url or self.url).decode().strip()

    def log(self):
        return (self._root / "log").read_text(errors="replace")

    def start(self):
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        command = [program("postgres"), "-D", "data", "-p", str(self.port), *settings]
        with (self._root / "log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._as_owner)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            if self._is_ready():
                return
            time.sleep(0.01)
        self.stop("immediate")
        raise RuntimeError(f"PostgreSQL did not start:\n{self.log()}")

    def _is_ready(self):
        """Asks its own file, as whatever answers on the port could be another server."""
        try:
            words = (self._root / "data" / "postmaster.pid").read_text().split()
        except FileNotFoundError:
            return False
        return words[:1] == [str(self.process.pid)] and words[-1] == "ready"

    def stop(self, mode="fast"):
        """An "immediate" stop is a crash: the next start recovers from the write-ahead log."""
        self.process.send_signal(SHUTDOWN_SIGNALS[mode])
        self.process.wait(120)

    def restart(self, mode="fast"):
        self.stop(mode)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.stop("immediate")
        self._folder.cleanup()


class PgBouncer:
    """A pooler in front of the database at a URL. Keywords are its settings."""

    def __init__(self, url, **settings):
        self._folder = tempfile.TemporaryDirectory(prefix="tensord-pgbouncer-")
        self._root = Path(self._folder.name)
        server, port = urlsplit(url), free_port()
        self.url = url.replace(f":{server.port}/", f":{port}/")
        settings |= {"listen_addr": "127.0.0.1", "listen_port": port, "unix_socket_dir": ""}
        settings |= {"auth_type": "md5", "auth_file": "users"}
        lines = ["[databases]", f"* = host=127.0.0.1 port={server.port}", "[pgbouncer]"]
        lines += [f"{name} = {value}" for name, value in settings.items()]
        (self._root / "settings").write_text("\n".join(lines))
        (self._root / "users").write_text(f'"{server.username}" "{server.password}"\n')
        for path in (self._root, *self._root.iterdir()):
            _hand_over(path)
        self._start()

    def _start(self):
        command = [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", "settings"]
        log = self._root / "log"
        with log.open("wb") as file:
            self.process = subprocess.Popen(command, stderr=file, cwd=self._root, **_unprivileged())
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            if "process up" in log.read_text():
                return
            time.sleep(0.01)
        self.process.kill()
        raise RuntimeError(f"PgBouncer did not start:\n{log.read_text()}")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self._folder.cleanup()
