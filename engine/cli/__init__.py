"""The command line, and its one error boundary."""

import atexit
import gc
import io
import sys

from engine import HeldError, InputError, RunError
from engine.cli.commands import app


def main() -> None:
    """Exit status: 0 done, 2 the job or its input is wrong, 3 the night is held, 1 anything else."""
    gc.set_threshold(100_000)  # Importing the libraries makes many objects, and no garbage.
    if isinstance(sys.stdout, io.TextIOWrapper):  # Ids are in any script, and cron's locale may be ASCII.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="shelfcast")
    except HeldError as held:
        print(held, file=sys.stderr)
        sys.exit(3)
    except (InputError, RunError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    finally:
        atexit.register(gc.freeze)  # Nor is it worth searching them for garbage on the way out.
