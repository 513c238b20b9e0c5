"""Accuracy as sums that merge across shards, and the figures that they give."""

from engine.metrics.coverage import covered, randomised_rank
from engine.metrics.figures import figures

__all__ = ["covered", "figures", "randomised_rank"]
