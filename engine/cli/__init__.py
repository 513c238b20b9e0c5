"""The command line, and its one error boundary."""

import sys

from engine.cli.commands import app
from engine.errors import InputError, RunError


def main() -> None:
    """Exit status: 0 done, 2 the job or its input is wrong, 1 anything else."""
    try:
        app(prog_name="shelfcast")
    except (InputError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
