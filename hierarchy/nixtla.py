"""Reconciliation of frames in Nixtla's long layout, as `hierarchicalforecast.utils.aggregate` makes them."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hierarchy.arrays import reconcile
from hierarchy.errors import HierarchyError
from hierarchy.evidence import Evidence, ratio
from hierarchy.membership import Array
from hierarchy.methods import Method
from hierarchy.structure import Structure, find, project

NOT_MODELS = ("unique_id", "ds", "y", "cutoff")


def reconcile_frame(
    forecasts: Any,
    summing: Any,
    tags: Mapping[str, Iterable[Any]],
    past: Any = None,
    method: Method = "auto",
    *,
    nonnegative: bool = True,
    middle: str | None = None,
) -> Any:
    """Return `forecasts`, a Polars or pandas frame, with a column "MODEL/METHOD" added for each model.

    forecasts: `Y_hat_df`, with `unique_id`, `ds` and a column for each model. Interval columns are left alone.
    summing, tags: `S_df` (a frame or an `SMatrix`), and the nodes of each level.
    past: `unique_id`, `ds`, `y`, and the models' fitted values (`Y_df`) or, with `cutoff`, their cross-validation.
    """
    structure, ids, nodes = _structure(summing, tags)
    frame = _long(forecasts, "forecasts", ["unique_id", "ds"])
    node, period = _nodes(frame, nodes, "forecasts"), _rank(frame["ds"])
    if (short := np.bincount(node, minlength=len(nodes)) <= period.max(initial=0)).any():
        raise HierarchyError(
            f'forecasts lacks periods of "{nodes[int(short.argmax())]}". Give every node every period.'
        )
    history = None if past is None else _long(past, "past", ["unique_id", "ds", "y"])
    added = {}
    for model, dtype in frame.schema.items():
        if model in NOT_MODELS or not dtype.is_numeric() or "-lo-" in model or "-hi-" in model:
            continue
        known = Evidence(_dense(frame[model], node, period, size=len(nodes)), **_past(history, model, method, nodes))
        leaves, aggregates = known.take(slice(len(structure), None)), known.take(slice(len(structure)))
        result = reconcile(structure, ids, leaves, aggregates, method, nonnegative=nonnegative, middle=middle)
        added[f"{model}/{method}"] = np.vstack([result.aggregates, result.leaves])[node, period]
    if not added:
        raise HierarchyError("forecasts has no numeric column to reconcile. Give one for each model.")
    return forecasts.with_columns(**added) if isinstance(forecasts, pl.DataFrame) else forecasts.assign(**added)


def _structure(summing: Any, tags: Mapping[str, Iterable[Any]]) -> tuple[Structure, pl.DataFrame, pl.Series]:
    """Turn each tag into an id column. The last result is every `unique_id`: the aggregates, then the leaves."""
    if hasattr(summing, "to_sparse"):
        matrix, rows, columns = summing.to_sparse(), summing.row_labels, summing.col_labels
    else:
        frame = _long(summing, "summing", ["unique_id"])
        weights = frame.drop("unique_id")
        matrix, rows, columns = weights.to_numpy(), frame["unique_id"], weights.columns
    matrix, names, leaves = sparse.csr_array(matrix), _texts(rows), _texts(columns)
    if names.is_duplicated().any() or (matrix.data != 1).any():
        raise HierarchyError("summing must have one row for each node, and hold only 0 and 1.")
    ids = {}
    for level, members in tags.items():
        (chosen,) = np.nonzero(names.is_in(_texts(members).implode()) & ~names.is_in(leaves.implode()))
        links = matrix[chosen].tocoo()
        if len(np.unique(links.col)) < links.nnz:
            raise HierarchyError(f'Nodes of the level "{level}" share a leaf. Put them in separate levels.')
        if links.nnz:
            ids[level] = pl.repeat(None, len(leaves), dtype=pl.String, eager=True).scatter(
                links.col, names[chosen[links.row]]
            )
    frame = pl.DataFrame(ids or [leaves])
    structure = Structure.from_leaves(frame, [[level] for level in ids])
    return structure, frame, pl.concat([*(level.nodes.to_series() for level in structure.levels), leaves])


def _past(history: pl.DataFrame | None, model: str, method: Method, nodes: pl.Series) -> dict[str, Array]:
    """The arguments of `Evidence` after `base`."""
    learns = method in ("mint_var", "mint_shrink", "mint_cov", "erm")
    if learns and (history is None or model not in history.columns):
        raise HierarchyError(f'"{method}" learns from past errors. Give past, with the columns y and {model}.')
    if history is None:
        return {}
    node, window, period = _nodes(history, nodes, "past"), np.zeros(len(history), int), _rank(history["ds"])
    if "cutoff" in history.columns:
        window = _rank(history["cutoff"])
        period = history.select(pl.col("ds").rank("dense").over("cutoff")).to_series().to_numpy().astype(int) - 1
    actual = _dense(history["y"], node, window, period, size=len(nodes))
    seen = np.isfinite(actual).sum(axis=(1, 2))
    known = {"history_mean": np.where(seen > 0, ratio(np.nansum(actual, axis=(1, 2)), seen), np.nan)}
    if model not in history.columns or not learns:
        return known
    fitted = _dense(history[model], node, window, period, size=len(nodes))
    if method.startswith("mint"):
        return known | {"residuals": (actual - fitted).reshape(len(nodes), -1)}
    return known | {"hindcast": fitted, "actual": actual}


def _long(frame: Any, name: str, needed: list[str]) -> pl.DataFrame:
    frame = frame if isinstance(frame, pl.DataFrame) else pl.from_pandas(frame)
    for column in needed:
        if column not in frame.columns:
            raise HierarchyError(f'{name} has no column "{column}". It needs {", ".join(needed)}.')
    keys = frame.select(column for column in ("unique_id", "ds", "cutoff") if column in frame.columns)
    if len(bad := keys.filter(keys.is_duplicated() | pl.any_horizontal(pl.all().is_null()))):
        raise HierarchyError(f"{name} has a repeated or incomplete row, {bad.row(0)}. Give each once.")
    return frame


def _nodes(frame: pl.DataFrame, nodes: pl.Series, name: str) -> Array:
    node = find(project(frame, ["unique_id"]), nodes.to_frame("0"))
    if (node < 0).any():
        stranger = frame["unique_id"][int(node.argmin())]
        raise HierarchyError(f'{name} has "{stranger}", which is not in summing and tags. Add it there, or drop it.')
    return node


def _dense(values: pl.Series, *index: Array, size: int) -> Array:
    array = np.full((size, *(axis.max(initial=0) + 1 for axis in index[1:])), np.nan)
    array[index] = values.cast(pl.Float64).to_numpy()
    return array


def _rank(values: pl.Series) -> Array:
    return values.rank("dense").to_numpy().astype(int) - 1


def _texts(values: Iterable[Any]) -> pl.Series:
    return pl.Series("0", [str(value) for value in values], pl.String)
