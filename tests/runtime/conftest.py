"""Real servers on loopback, started by the tests that need them."""

import json
import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from tests.runtime.retail import run_shop, write_shop

REPOSITORY = Path(__file__).parents[2]


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


@contextmanager
def running(command, **options):
    """A process that is stopped afterwards, with everything that it started."""
    with subprocess.Popen([str(word) for word in command], text=True, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                family = psutil.Process(process.pid).children(recursive=True)
                process.terminate()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(30)
                for member in (process, *family):
                    with suppress(psutil.NoSuchProcess):
                        member.kill()


@pytest.fixture(scope="session")
def ray_environment(tmp_path_factory):
    """For any process that starts Ray: loopback only and no outside host, whether or not the product sees to it."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {name: value for name, value in os.environ.items() if not name.startswith("RAY_")} | {
        "HOME": str(home),
        "PYTHONPATH": str(REPOSITORY),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_AUTH_MODE": "token",
    }


@pytest.fixture(scope="module")
def cluster(ray_environment):
    """Two nodes from scripts/local_cluster.py. Yields its process, and the environment of a client."""
    command = [sys.executable, REPOSITORY / "scripts/local_cluster.py", "--nodes", 2, "--port", *free_ports(1)]
    with running(command, env=ray_environment, stdout=subprocess.PIPE) as process:
        exports = {}
        for line in process.stdout:
            if line.startswith("# Ready"):
                break
            if line.startswith("export "):
                exports.update([shlex.split(line)[1].split("=", 1)])
        assert exports, "the cluster did not start"
        yield psutil.Process(process.pid), ray_environment | exports


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    """The URL of a bucket in SeaweedFS, with this process's environment pointing at it."""
    s3fs = pytest.importorskip("s3fs", reason="needs shelfcast[s3]")
    if not shutil.which("weed"):
        pytest.skip("needs SeaweedFS's `weed` on PATH (conda-forge: seaweedfs)")
    folder, secret = tmp_path_factory.mktemp("weed"), secrets.token_hex(16)
    identity = {"name": "test", "credentials": [{"accessKey": "test", "secretKey": secret}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    names = [f"{server}.port{kind}" for server in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    command = ["weed", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += ["-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=50", "-volume.minFreeSpace=0"]
    command += ["-volume.preStopSeconds=0", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", *(f"-{name}={port}" for name, port in ports.items())]
    settings = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    with pytest.MonkeyPatch.context() as patch, (folder / "log").open("w") as log:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        with running(command, cwd=folder, stdout=log, stderr=log) as server:
            for name, value in settings.items():
                patch.setenv(name, value)
            s3fs.S3FileSystem.clear_instance_cache()
            _make_bucket(s3fs.S3FileSystem(), ports["s3.port"], server, folder / "log")
            yield "s3://retail"
            s3fs.S3FileSystem.clear_instance_cache()
            server.kill()
    for name in ("master", "volume", "filer", "s3"):  # It has no option to put these elsewhere.
        Path(f"/tmp/seaweedfs-{name}-grpc-{ports[f'{name}.port.grpc']}.sock").unlink(missing_ok=True)


def _make_bucket(files, port, server, log):
    """The port opens before the server has a volume to write to, so it is ready only once a write has worked."""
    deadline = time.monotonic() + 120
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            files.makedirs("retail", exist_ok=True)
            files.pipe_file("retail/ready", bytes(1 << 16))
            return
        time.sleep(0.1)
    pytest.fail(f"SeaweedFS did not start:\n{log.read_text()[-2000:]}")


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    return write_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="session")
def reference(shop, tmp_path_factory):
    """The shop's run, local and undisturbed."""
    return run_shop(shop, tmp_path_factory.mktemp("reference"))
