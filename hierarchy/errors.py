"""What the library raises."""


class HierarchyError(ValueError):
    """The input is wrong, or too large for the method. The message names the cause and the mend."""
