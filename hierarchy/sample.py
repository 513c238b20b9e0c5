"""A sample of leaves that is the same however they are ordered or sharded."""

from dataclasses import dataclass
from math import prod

import numpy as np

from hierarchy.evidence import Evidence, zero_filled
from hierarchy.membership import Array, Membership

SAMPLE_SIZE = 2_000


@dataclass(frozen=True)
class LeafSample:
    """The leaves with the lowest fingerprints, in that order."""

    membership: Membership
    evidence: Evidence
    fingerprints: Array

    @staticmethod
    def of(membership: Membership, evidence: Evidence) -> "LeafSample":
        return LeafSample(membership, evidence, fingerprints(membership, evidence))._lowest()

    def merge(self, other: "LeafSample") -> "LeafSample":
        return LeafSample(
            Membership(np.hstack([self.membership.nodes, other.membership.nodes])),
            Evidence(*map(np.concatenate, zip(self.evidence.arrays, other.evidence.arrays, strict=True))),
            np.concatenate([self.fingerprints, other.fingerprints]),
        )._lowest()

    def _lowest(self) -> "LeafSample":
        kept = np.argsort(self.fingerprints)[:SAMPLE_SIZE]
        return LeafSample(self.membership.take(kept), self.evidence.take(kept), self.fingerprints[kept])


def fingerprints(membership: Membership, evidence: Evidence) -> Array:
    """`(leaves,)`: a hash of each leaf's aggregates and numbers. Leaves that share one are interchangeable."""
    digest = np.zeros(len(membership), np.uint64)
    factors = np.random.PCG64(0)
    for array in [membership.nodes.T, *evidence.arrays]:
        bits = zero_filled(array).reshape(len(array), prod(array.shape[1:])).view(np.uint64)
        bits ^= bits >> np.uint64(32)  # Round numbers differ only in their high bits.
        digest += bits @ (factors.random_raw(bits.shape[1]) | np.uint64(1))
    return digest
