"""Hierarchical forecast reconciliation at any size. Start with `reconcile`, or `reconcile_frame` for Nixtla's layout.

Names are imported on first use, so that `hierarchy.methods` can be read without loading SciPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hierarchy.arrays import Reconciled, reconcile  # noqa: F401
    from hierarchy.dense import check_size  # noqa: F401
    from hierarchy.errors import HierarchyError  # noqa: F401
    from hierarchy.evidence import Evidence  # noqa: F401
    from hierarchy.levels import level_name  # noqa: F401
    from hierarchy.membership import Membership, Partial  # noqa: F401
    from hierarchy.methods import METHODS, Method  # noqa: F401
    from hierarchy.nixtla import reconcile_frame  # noqa: F401
    from hierarchy.overrides import Adjustment, Override, Overrides, OverrideShare  # noqa: F401
    from hierarchy.paths import coherent_paths  # noqa: F401
    from hierarchy.protocol import Solution, solve, summarise  # noqa: F401
    from hierarchy.shares import Share  # noqa: F401
    from hierarchy.structure import Structure, distinct_nodes  # noqa: F401

_EXPORTS = {
    "arrays": ["Reconciled", "reconcile"],
    "dense": ["check_size"],
    "errors": ["HierarchyError"],
    "evidence": ["Evidence"],
    "levels": ["level_name"],
    "membership": ["Membership", "Partial"],
    "methods": ["METHODS", "Method"],
    "nixtla": ["reconcile_frame"],
    "overrides": ["Adjustment", "Override", "OverrideShare", "Overrides"],
    "paths": ["coherent_paths"],
    "protocol": ["Solution", "solve", "summarise"],
    "shares": ["Share"],
    "structure": ["Structure", "distinct_nodes"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'hierarchy' has no attribute {name!r}")
    return getattr(import_module(f"hierarchy.{_MODULES[name]}"), name)
