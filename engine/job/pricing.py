"""The `[pricing]` section: how prices and promotions may move demand."""

from pydantic import Field, model_validator

from engine.job.section import Section, Source


class Pricing(Section):
    elasticity: bool = True
    """Fit the effect of a series' own price."""
    promotions: bool = True
    """Fit the effects of the drivers that differ between products."""
    series_lifts: bool = True
    """Let each series move away from its product's effects, as far as its own history justifies."""
    product: str | None = None
    """The key or attribute that names a product. Inferred when absent."""
    category: str | None = None
    """The key or attribute that groups similar products. Inferred when absent."""
    min_elasticity: float = -6.0
    """The lower bound on every series' price elasticity."""
    max_elasticity: float = 0.0
    """The upper bound. Equal bounds impose one elasticity."""

    cross_effects: bool | None = None
    """Fit cannibalisation and halo. By default, only when `pairs` or `baskets` is given."""
    pairs: Source | None = None
    """Candidates: the product column, and `rival`, the product whose price may move it."""
    baskets: Source | None = None
    """Till lines: the product column, and the column that `basket` names."""
    basket: str = "basket"
    """The column of `baskets` that names the receipt."""
    max_rivals: int = Field(default=10, ge=1, le=100)
    """Candidates for each product from its category, and as many again from baskets."""
    cross_share: float = Field(default=0.9, gt=0, le=1)
    """A product's cross elasticities add up, in size, to at most this share of its own."""

    @property
    def fits_cross_effects(self) -> bool:
        if self.cross_effects is None:
            return self.pairs is not None or self.baskets is not None
        return self.cross_effects

    @model_validator(mode="after")
    def _bounds_are_ordered(self) -> "Pricing":
        if self.min_elasticity > self.max_elasticity:
            raise ValueError(
                f"min_elasticity ({self.min_elasticity}) is above max_elasticity ({self.max_elasticity}). "
                "Elasticities are negative: -3 to -0.5 is written min_elasticity = -3, max_elasticity = -0.5"
            )
        return self
