"""How the run's hindcasts did, by level and horizon, beside the simple baselines."""

import polars as pl

from engine.report import figures
from engine.report.page import Card, Chapter, Chart, Columns, Notes, Tabs, Tile, table_of
from engine.report.words import change, count_of, exactly, percent, plain
from engine.results import Result

OURS = "forecast"
COVERAGES = {"coverage_80": "Inside the 80% range", "coverage_95": "Inside the 95% range"}
COVERAGE_COLUMNS: Columns = {name: (heading, percent) for name, heading in COVERAGES.items()}
COUNT_COLUMN: Columns = {"count": ("Observations", exactly)}
ERROR = "Error (WAPE)"
MEASURES = (
    "Error is the absolute error as a share of sales (WAPE), so it is larger for small series than for their sums. "
    "Gain is how much of the best simple rule's error the forecast saves. A bias above zero is too high."
)


def error_tile(wape: float | None, best_rule: float | None, observations: int, period: str) -> Tile:
    """Of the leaves. Every page leads with this same figure."""
    note = f"per series and {period}, on {count_of(observations, 'observation')}; best simple rule {percent(best_rule)}"
    return Tile(ERROR, percent(wape), note)


def accuracy(result: Result) -> tuple[list[Tile], Chapter]:
    table = result.table("accuracy")
    sums = pl.DataFrame() if table is None else table.filter(pl.col("count") > 0).collect()
    if sums.is_empty():
        note = (
            "The history is too short to test a forecast on. The ranges rest on default settings, not on past errors."
        )
        return [], Chapter("Accuracy", [Card("Not measured", Notes([note]), wide=True)])
    levels = [level for level in result.levels if level in sums["level"]]
    by_level = pl.concat(_by_model(sums.filter(pl.col("level") == level), "level") for level in levels)
    baselines = [model for model in sums["model"].unique(maintain_order=True) if model != OURS]
    by_level = by_level.with_columns(gain=1 - pl.col(OURS) / pl.min_horizontal(baselines))
    columns: Columns = {
        "level": ("Level", str),
        OURS: (ERROR, percent),
        **{model: (plain(model), percent) for model in baselines},
        "gain": ("Gain", percent),
        "bias": ("Bias", change),
        **COVERAGE_COLUMNS,
        **COUNT_COLUMN,
    }
    steps = {level: _by_model(sums.filter(pl.col("level") == level), "step") for level in reversed(levels)}
    ahead, errors = (f"{result.timeline.noun.capitalize()}s ahead", {m: plain(m) for m in (OURS, *baselines)})
    cards = [
        Card("By level", table_of(by_level, columns), MEASURES, wide=True),
        Card("Error by horizon", _by_horizon(steps, errors, ahead)),
        Card("Coverage by horizon", _by_horizon(steps, COVERAGES, ahead)),
    ]
    origins = count_of(len(result.manifest["hindcast_origins"]), "earlier date")
    note = (
        f"From forecasts made as of {origins}, for a sample of each level. The ranges and the blend of models were "
        "fitted to these same errors, so the figures flatter a little. “shelfcast backtest” is the independent test."
    )
    finest = by_level.row(-1, named=True)
    best = by_level[baselines].min_horizontal()[-1]
    tile = error_tile(finest[OURS], best, int(finest["count"]), result.timeline.noun)
    return [tile], Chapter("Accuracy", cards, note)


def _by_model(sums: pl.DataFrame, by: str) -> pl.DataFrame:
    """A row for each value of `by`: a column of errors for each model, and the forecast's bias and coverage."""
    model, count = pl.col("model"), pl.col("count")

    def ratio(name: str, top: pl.Expr, bottom: pl.Expr) -> pl.Expr:
        total = bottom.filter(model == name).sum()
        return pl.when(total > 0).then(top.filter(model == name).sum() / total)

    errors = {name: ratio(name, pl.col("absolute_error"), pl.col("actual")) for name in sorted(sums["model"].unique())}
    coverages = {name: ratio(OURS, pl.col(name) * count, count) for name in COVERAGES}
    bias = ratio(OURS, pl.col("error"), pl.col("actual"))
    return sums.group_by(by).agg(**errors, **coverages, bias=bias, count=count.filter(model == OURS).sum()).sort(by)


def _by_horizon(steps: dict[str, pl.DataFrame], names: dict[str, str], ahead: str) -> Tabs:
    def chart(table: pl.DataFrame) -> Chart:
        series = {name: table[column] for column, name in names.items()}
        return Chart(figures.lines(table["step"], series, x_title=ahead, x_format="d", y_format=".0%"))

    return Tabs({level: chart(table) for level, table in steps.items()})
