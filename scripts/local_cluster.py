#!/usr/bin/env python
"""Start a Ray cluster of several nodes on this machine, until Ctrl-C. It listens on loopback and needs a token.

    python scripts/local_cluster.py --nodes 2 --cpus 1

It prints the `export` lines that another shell needs to submit to the cluster, or to join it.
"""

import argparse
import shlex
import signal
import sys
import time

from ray.cluster_utils import Cluster

from engine.runtime.loopback import NO_ACCELERATORS, loopback_only, private_home


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=2, help="the head included")
    parser.add_argument("--cpus", type=int, default=1, help="of each node")
    parser.add_argument("--port", type=int, default=8265, help="of the dashboard and the Jobs API")
    options = parser.parse_args()
    node = {
        "num_cpus": options.cpus,
        "object_store_memory": 1 << 30,
        "dashboard_agent_listen_port": 0,
        **NO_ACCELERATORS,
    }
    with private_home() as home, loopback_only(home):
        cluster = Cluster()
        try:
            cluster.add_node(include_dashboard=True, dashboard_host="127.0.0.1", dashboard_port=options.port, **node)
            for _ in range(options.nodes - 1):
                cluster.add_node(**node)
            signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # Now, since starting a node replaces the handler.
            exports = {
                "RAY_AUTH_MODE": "token",
                "RAY_AUTH_TOKEN_PATH": str(home / "token"),
                "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
                "RAY_ADDRESS": cluster.address,
                "RAY_API_SERVER_ADDRESS": f"http://{cluster.webui_url}",
            }
            print(*(f"export {name}={shlex.quote(value)}" for name, value in exports.items()), sep="\n")
            print('# Ready: shelfcast submit job.toml --address "$RAY_API_SERVER_ADDRESS" --out out', flush=True)
            while True:
                time.sleep(3600)
        except KeyboardInterrupt:
            pass
        finally:
            cluster.shutdown()


if __name__ == "__main__":
    main()
