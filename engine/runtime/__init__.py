"""Where a run's work is done and kept: executors, checkpoints and the run folder."""

from engine.runtime.fingerprint import code_fingerprint
from engine.runtime.store import Store, Stored
from engine.runtime.threads import usable_cores
from engine.runtime.workspace import Progress, Workspace, open_workspace

__all__ = ["Progress", "Store", "Stored", "Workspace", "code_fingerprint", "open_workspace", "usable_cores"]
