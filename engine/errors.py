"""The two failures that the command line reports without a traceback."""


class InputError(ValueError):
    """The job or its input is wrong (exit status 2). The message names the cause and the mend."""


class RunError(RuntimeError):
    """The job is right but could not finish (exit status 1): a full disk, a lost cluster, a folder in use."""
