"""Starts a real PostgreSQL on loopback. Import the `postgres` fixture into a test module."""

import contextlib
import glob
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass(frozen=True)
class Postgres:
    """A running server with one superuser, who needs a password."""

    port: int
    password: str
    user: str = "mner"

    @property
    def url(self):
        """The URL with its password, as both libpq and mner take it."""
        return f"postgresql://{self.user}:{self.password}@127.0.0.1:{self.port}/postgres"

    def connect(self):
        """Returns a psycopg connection that commits each statement."""
        import psycopg

        return psycopg.connect(self.url, autocommit=True)


def find_programs():
    """Returns the folder of the server's programs. Debian keeps it off the `PATH`."""
    debian = sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)
    initdb = shutil.which("initdb", path=os.pathsep.join([*os.get_exec_path(), *debian]))
    return Path(initdb).parent if initdb else None


@contextlib.contextmanager
def running_postgres(programs):
    """Runs an empty server whose files are removed afterwards."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        server = Postgres(port=probe.getsockname()[1], password=secrets.token_hex(8))
    owner = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory(prefix="mner-postgres-") as folder:
        if owner:
            shutil.chown(folder, owner)
        password_file = Path(folder, "password")
        password_file.write_text(server.password)
        password_file.chmod(0o644)

        def run(program, *arguments):
            command = [programs / program, "--pgdata=data", *arguments]
            done = subprocess.run(command, cwd=folder, user=owner, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout + done.stderr

        login = [f"--username={server.user}", "--pwfile=password", "--auth=scram-sha-256"]
        run("initdb", *login, "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-h 127.0.0.1 -p {server.port} -k '' -c fsync=off"
        run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")
        try:
            yield server
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


@pytest.fixture(scope="module")
def postgres():
    """A server for one test module. Skips if PostgreSQL or psycopg is not installed."""
    pytest.importorskip("psycopg", reason="needs psycopg")
    if not (programs := find_programs()):
        pytest.skip("needs PostgreSQL's server, as from apt-get install postgresql")
    with running_postgres(programs) as server:
        yield server
