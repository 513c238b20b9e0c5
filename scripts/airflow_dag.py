"""The nightly job as an Airflow 3 DAG. Copy it into the DAGs folder, and set the three values below.

Shelfcast runs as a command in an environment of its own, so its libraries never meet Airflow's.
"""

import datetime as dt
import os
import subprocess

from airflow.sdk import dag, task
from airflow.sdk.exceptions import AirflowFailException

SHELFCAST = os.environ.get("SHELFCAST", "/opt/shelfcast/.venv/bin/shelfcast")
JOB = os.environ.get("SHELFCAST_JOB", "/srv/job.toml")
OUT = os.environ.get("SHELFCAST_OUT", "/srv/forecasts")

NEEDS_A_PERSON = {
    2: "The job or its input is wrong. The log above names the cause.",
    3: f"The night is held. Mend the input and clear this task, or run `shelfcast release {OUT}` and mark it done.",
}


def shelfcast(*arguments: str) -> None:
    """Any other failure, such as a database that is down, is left to Airflow's retries."""
    with subprocess.Popen([SHELFCAST, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        for line in run.stdout or ():
            print(line, end="")
    if run.returncode in NEEDS_A_PERSON:
        raise AirflowFailException(NEEDS_A_PERSON[run.returncode])
    if run.returncode:
        raise RuntimeError(f"shelfcast ended with status {run.returncode}.")


@dag(
    schedule="30 2 * * *",
    catchup=False,
    max_active_runs=1,
    # A retry resumes the run. The delay outlasts a killed run's lock in S3.
    default_args={"retries": 2, "retry_delay": dt.timedelta(minutes=5)},
)
def shelfcast_nightly() -> None:
    @task
    def forecast_and_order() -> None:
        shelfcast("run", JOB, "--out", OUT, "--as-of", "yesterday")

    @task
    def export_orders() -> None:
        """Runs only after a published night, so yesterday's orders are never sent again."""
        shelfcast("export", OUT, "--out", f"{OUT}/orders.csv")

    forecast_and_order() >> export_orders()


shelfcast_nightly()
