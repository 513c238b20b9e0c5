"""The sections of a job, and the rules that span them."""

from pydantic import Field, model_validator

from engine.job.assortment import Launches, Stockouts
from engine.job.data import Data
from engine.job.forecast import Forecast, Hierarchy, Holidays
from engine.job.monitor import Monitor
from engine.job.pricing import Pricing
from engine.job.run import Run
from engine.job.section import Section
from engine.job.stock import Stock
from hierarchy import level_name


class Job(Section):
    data: Data
    forecast: Forecast
    hierarchy: Hierarchy = Field(default_factory=Hierarchy)
    holidays: Holidays = Field(default_factory=Holidays)
    stock: Stock | None = None
    pricing: Pricing = Field(default_factory=Pricing)
    stockouts: Stockouts = Field(default_factory=Stockouts)
    launches: Launches = Field(default_factory=Launches)
    monitor: Monitor = Field(default_factory=Monitor)
    run: Run = Field(default_factory=Run)

    @property
    def aggregate_levels(self) -> list[list[str]]:
        """The job's levels without repeats, and without the leaves."""
        distinct = {frozenset(level): level for level in reversed(self.hierarchy.levels)}
        kept = [level for level in self.hierarchy.levels if distinct[frozenset(level)] is level]
        return [level for level in kept if set(level) != set(self.data.keys)]

    @model_validator(mode="after")
    def _levels_name_ids(self) -> "Job":
        ids = [*self.data.keys, *self.data.attributes]
        for level in self.hierarchy.levels:
            if strangers := [column for column in level if column not in ids]:
                raise ValueError(
                    f'hierarchy.levels names "{strangers[0]}", which is neither a key nor an attribute '
                    f"({', '.join(ids)}). Add it to data.attributes"
                )
            if len(set(level)) < len(level):
                raise ValueError(f"hierarchy.levels names a column twice in {level}")
        names = list(map(level_name, self.aggregate_levels))
        every = [*names, level_name(self.data.keys)]
        if twice := [name for name in every if every.count(name) > 1]:
            raise ValueError(f'two levels would both be called "{twice[0]}". Spell a column in another letter case')
        for name in [*self.forecast.level_models, self.hierarchy.middle]:
            if name is not None and name not in names:
                raise ValueError(f'There is no aggregate level "{name}". hierarchy.levels gives {", ".join(names)}')
        return self
