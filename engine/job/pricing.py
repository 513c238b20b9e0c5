"""The `[pricing]` section: how prices and promotions may move demand."""

from engine.job.section import Section


class Pricing(Section):
    pass
