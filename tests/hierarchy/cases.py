"""Random hierarchies, with summing matrices built the slow and obvious way."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hierarchy import Evidence, Structure, reconcile

TREE = [[], ["state"], ["state", "store"]]
CROSSED = [[], ["state"], ["store"], ["category"], ["state", "category"], ["store", "category"], ["item"]]


@dataclass
class Case:
    ids: pl.DataFrame
    structure: Structure
    above: np.ndarray
    nodes: Evidence

    @property
    def matrix(self):
        return np.vstack([self.above, np.eye(len(self.ids))])

    @property
    def leaves(self):
        return self.nodes.take(slice(len(self.above), None))

    @property
    def aggregates(self):
        return self.nodes.take(slice(len(self.above)))

    def reconcile(self, method, **options):
        return reconcile(self.structure, self.ids, self.leaves, self.aggregates, method, **options)

    def stacked(self, method, **options):
        result = self.reconcile(method, **options)
        return np.vstack([result.aggregates, result.leaves])


def random_ids(rng, items=8, stores=5):
    state, category = rng.integers(3, size=stores), rng.integers(3, size=items)
    pairs = [(item, store) for store in range(stores) for item in range(items) if rng.random() < 0.8]
    rows = [(f"i{item:03}", f"s{store:03}", f"c{category[item]}", f"r{state[store]}") for item, store in pairs]
    return pl.DataFrame(rows, schema=["item", "store", "category", "state"], orient="row").sort(
        "state", "store", "item"
    )


def summing_matrix(structure, ids):
    columns = {level.name: level.columns for level in structure.levels}
    leaves = ids.rows(named=True)
    rows = [
        [all(leaf[column] == node[column] for column in columns[node["level"]]) for leaf in leaves]
        for node in structure.nodes.rows(named=True)
    ]
    return np.array(rows, float).reshape(len(structure), len(ids))


def random_case(seed, levels=CROSSED, windows=3, horizon=6, ids=None, leaf_noise=0.2, aggregate_noise=0.2):
    """Poisson demand, and forecasts of its rate that are off by relative noise, partly shared between nodes."""
    rng = np.random.default_rng(seed)
    ids = random_ids(rng) if ids is None else ids
    structure = Structure.from_leaves([ids], levels)
    above = summing_matrix(structure, ids)
    matrix = np.vstack([above, np.eye(len(ids))])
    rate = rng.lognormal(2, 1, (len(ids), 1)) * rng.lognormal(0, 0.2, (windows + 1) * horizon)
    actual = (matrix @ rng.poisson(rate)).reshape(len(matrix), windows + 1, horizon)
    noise = np.r_[[aggregate_noise] * len(above), [leaf_noise] * len(ids)][:, None]
    shared = rng.normal(size=(2, rate.shape[1])).repeat([len(above), len(ids)], axis=0)
    forecast = (matrix @ rate * np.exp(noise * (rng.normal(size=shared.shape) + shared / 2))).reshape(actual.shape)
    past = actual[:, 1:]
    case = Case(ids, structure, above, Evidence(forecast[:, 0], forecast[:, 1:], past, matrix @ rate.mean(axis=1)))
    case.truth = actual[:, 0]
    return case
