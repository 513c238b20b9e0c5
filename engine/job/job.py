"""The sections of a job, and the rules that span them."""

from typing import Any

from pydantic import Field, model_validator

from engine.job.assortment import Launches, Stockouts
from engine.job.data import Data
from engine.job.database import Output
from engine.job.forecast import Forecast, Hierarchy, Holidays
from engine.job.monitor import Monitor
from engine.job.network import Network, Purchasing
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
    network: Network | None = None
    purchasing: Purchasing | None = None
    pricing: Pricing = Field(default_factory=Pricing)
    stockouts: Stockouts = Field(default_factory=Stockouts)
    launches: Launches = Field(default_factory=Launches)
    monitor: Monitor = Field(default_factory=Monitor)
    output: Output | None = None
    run: Run = Field(default_factory=Run)

    @property
    def aggregate_levels(self) -> list[list[str]]:
        """The job's levels without repeats, and without the leaves."""
        distinct = {frozenset(level): level for level in reversed(self.hierarchy.levels)}
        kept = [level for level in self.hierarchy.levels if distinct[frozenset(level)] is level]
        return [level for level in kept if set(level) != set(self.data.keys)]

    @property
    def plan_horizon(self) -> int:
        """Periods of the supply plan: 0 for none."""
        return (self.stock.plan_horizon or self.forecast.horizon * bool(self.network)) if self.stock else 0

    @model_validator(mode="after")
    def _supply_has_stock(self) -> "Job":
        for name in ("network", "purchasing"):
            if getattr(self, name) is not None and self.stock is None:
                raise ValueError(f"{name} needs the job's [stock] section, with costs or a service level")
        if self.network and self.network.location not in self.data.keys:
            raise ValueError(f'network.location is "{self.network.location}", which is not one of data.keys')
        return self

    @model_validator(mode="after")
    def _ids_fit_the_database(self) -> "Job":
        if self.output and "origin" in map(str.casefold, [*self.data.keys, *self.data.attributes]):
            raise ValueError('output: its tables have a column "origin" of their own. Rename that key or attribute')
        return self

    @model_validator(mode="after")
    def _settings_name_ids(self) -> "Job":
        ids, stock = [*self.data.keys, *self.data.attributes], self.stock or Stock()
        named: dict[str, list[Any]] = {
            "hierarchy.levels": [column for level in self.hierarchy.levels for column in level],
            "pricing.product": [self.pricing.product],
            "pricing.category": [self.pricing.category],
            "purchasing.supplier": [self.purchasing and self.purchasing.supplier],
            "stock.rules": [column for rule in stock.rules for column in rule.where],
            "stock.limits": [column for limit in stock.limits for column in (*limit.by, *limit.where)],
        }
        for setting, columns in named.items():
            if strangers := [column for column in columns if column not in (None, *ids)]:
                raise ValueError(
                    f'{setting} names "{strangers[0]}", which is neither a key nor an attribute '
                    f"({', '.join(map(repr, ids))}). Spell it as one of those, or add it to data.attributes"
                )
        return self

    @model_validator(mode="after")
    def _holidays_are_known(self) -> "Job":
        country, regions = self.holidays.country, self.holidays.regions
        if country is None:
            if regions:
                raise ValueError('holidays.regions needs holidays.country, such as "US"')
            return self
        import holidays

        try:
            for region in (None, *regions):
                holidays.country_holidays(country, region)
        except NotImplementedError as error:
            raise ValueError(
                f'holidays: {error}. Use ISO 3166 codes, such as country = "US", regions = ["CA"]'
            ) from None
        return self

    @model_validator(mode="after")
    def _levels_are_distinct(self) -> "Job":
        for level in self.hierarchy.levels:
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
