"""The `[stockouts]` and `[launches]` sections."""

from engine.job.section import Section


class Stockouts(Section):
    pass


class Launches(Section):
    pass
