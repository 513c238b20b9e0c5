"""How the tests share the cores, and a real PostgreSQL on loopback for any test that asks for `postgres`."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

# OpenMP's idle threads would spin on cores that the other test processes need.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")


def pytest_xdist_auto_num_workers(config):
    """None for a few files, which would not repay starting them. Each worker compiles kernels, so more gain little."""
    return min(os.cpu_count(), 4) if any(Path(argument).is_dir() for argument in config.args) else 0


def postgres_programs():
    """Debian keeps the server's programs off PATH."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    return next((Path(initdb).resolve().parent for initdb in found if initdb), None)


def execute(url, *statements):
    """Runs each statement by itself, and returns the rows of the last."""
    from adbc_driver_postgresql import dbapi

    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in statements:
            if statement.upper().startswith("SELECT"):
                cursor.execute(statement)
                rows = cursor.fetchall()
            else:
                cursor.adbc_statement.set_sql_query(statement)
                rows = cursor.adbc_statement.execute_update()
        return rows


def serve_postgres(programs):
    """Yields the URL of a new server, without a database's name. It has a password."""
    # The server refuses to run as root.
    user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="shelfcast-postgres-") as name:
        folder, password = Path(name), secrets.token_hex(12)
        (folder / "password").write_text(password)
        if user:
            shutil.chown(folder, user)
        setup = ["-D", "data", "-U", "shop", "--pwfile=password", "--auth=scram-sha-256", "-E", "UTF8", "--no-locale"]
        subprocess.run(
            [programs / "initdb", "--no-sync", *setup], cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL
        )
        with socket.create_server(("127.0.0.1", 0)) as listener:
            port = listener.getsockname()[1]
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with subprocess.Popen(command, cwd=folder, user=user, stderr=subprocess.DEVNULL) as server:
            try:
                while subprocess.run([programs / "pg_isready", "-q", "-h", "127.0.0.1", "-p", str(port)]).returncode:
                    assert server.poll() is None, "PostgreSQL did not start"
                    time.sleep(0.05)
                yield f"postgresql://shop:{password}@127.0.0.1:{port}"
            finally:
                server.send_signal(signal.SIGQUIT)


@pytest.fixture(scope="session")
def postgres_server():
    pytest.importorskip("adbc_driver_postgresql", reason="needs shelfcast[sql]")
    if (programs := postgres_programs()) is None:
        pytest.skip("needs PostgreSQL's `initdb` on PATH (Debian: postgresql)")
    yield from serve_postgres(programs)


@pytest.fixture
def postgres(postgres_server):
    """The URL of an empty database, with its password."""
    name = f"test_{secrets.token_hex(4)}"
    execute(f"{postgres_server}/postgres", f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture(params=["postgresql", "sqlite", "duckdb"])
def database_url(request, tmp_path):
    """Of an empty database of each kind."""
    pytest.importorskip(f"adbc_driver_{request.param}", reason="needs shelfcast[sql] and duckdb")
    if request.param == "postgresql":
        return request.getfixturevalue("postgres")
    return f"{request.param}:///{tmp_path}/shop.db"
