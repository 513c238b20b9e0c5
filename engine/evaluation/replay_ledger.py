"""One policy's stock through a replay: what arrives, sells, waits and expires in each period."""

from dataclasses import dataclass, replace

import numpy as np

from engine.panel.arrays import Floats, Ints
from engine.supply.position import InventoryPosition


@dataclass(frozen=True)
class Lot:
    """One order of each series. Every array is `(series,)`, and periods count from the start of the replay."""

    quantity: Floats
    promised: Ints
    arrival: Ints
    last: Floats
    """The last period in which it can be sold: infinite if it keeps."""


@dataclass(frozen=True)
class Outcome:
    """Of one period, for each series."""

    stock: Floats
    """At its end, after any waste."""
    unmet: Floats
    """Of the period's own demand."""
    waiting: Floats
    wasted: Floats


class StockLedger:
    """Stock is sold oldest first, so running totals are enough to tell what expires."""

    def __init__(self, opening: Lot, backorders: bool, on_hand: bool = False) -> None:
        """With `on_hand`, the opening stock is there already, and can be sent on before the first period."""
        self._lots, self._backorders = [opening], backorders
        self.on_hand = opening.quantity * on_hand
        if on_hand:
            self._lots = [replace(opening, arrival=opening.arrival - 1)]
        self.period = 0
        self._lasting = np.zeros(len(opening.quantity))
        """All that has arrived, never expires, and is in no lot any more."""

    def place(self, lot: Lot) -> None:
        if lot.quantity.any():
            self._lots.append(lot)

    def send(self, quantity: Floats) -> None:
        self.on_hand = np.maximum(self.on_hand - quantity, 0)

    def position(self, horizon: int) -> InventoryPosition:
        """Orders that have not arrived are expected when they were promised, or at once if they are late."""
        rows, receipts = np.arange(len(self.on_hand)), np.zeros((len(self.on_hand), horizon + 1))
        for lot in self._lots:
            period = np.clip(lot.promised - self.period, 0, horizon)
            receipts[rows, period] += lot.quantity * (lot.arrival >= self.period)
        return InventoryPosition.of(self.on_hand, receipts)

    def sell(self, demand: Floats) -> Outcome:
        """Play one period."""
        now = self.period
        available = self.on_hand + sum(lot.quantity * (lot.arrival == now) for lot in self._lots)
        keeping = self._lasting + sum(lot.quantity * ((lot.arrival <= now) & (lot.last > now)) for lot in self._lots)
        wasted = np.maximum(available - demand - keeping, 0)
        balance = available - demand - wasted
        self.on_hand = balance if self._backorders else np.maximum(balance, 0)
        self.period += 1
        for lot in self._lots[:1]:
            if ((lot.arrival <= now) & ((lot.last <= now) | np.isinf(lot.last))).all():
                self._lasting += self._lots.pop(0).quantity * np.isinf(lot.last)
        return Outcome(np.maximum(balance, 0), np.clip(-balance, 0, demand), np.maximum(-balance, 0), wasted)
