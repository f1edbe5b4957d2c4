"""What an hour of a machine costs, as the user or Infracost says."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ....module_utils._history.machines import Machine
from ..._refusal import Refusal
from ..._state import variables


@dataclass
class Prices:
    currency: str = "USD"
    by_type: dict[str, float] = field(default_factory=dict)
    by_resource: dict[str, float] = field(default_factory=dict)
    _of_own: dict[tuple[str, str], float] = field(default_factory=dict)  # by address and type
    _of_peers: dict[str, float] = field(default_factory=dict)

    def learn_from(self, machines: Iterable[Machine]) -> None:
        """In the order of their starts. Infracost has priced the last type at each address."""
        kinds = {each["resource"] or "": each["type"] or "" for each in machines}
        self._of_own = {(name, kinds[name]): each for name, each in self.by_resource.items() if name in kinds}
        # It lacks a machine that is gone, or in a scaling group. Others of its type may agree.
        self._of_peers = _agreed((kind, price) for (_, kind), price in self._of_own.items() if kind)

    def per_hour(self, machine: Machine) -> float | None:
        kind = machine["type"] or ""
        found = (
            self.by_type.get(kind),
            self._of_own.get((machine["resource"] or "", kind)),
            self._of_peers.get(kind),
        )
        return next((each for each in found if each is not None), None)


def read(by_type: object, infracost: object, currency: object) -> Prices:
    given = variables.mapping(by_type, "report_prices")
    prices = Prices(
        by_type={str(kind): _price(each, f"report_prices has {kind}") for kind, each in given.items()}
    )
    if infracost:
        prices.currency, prices.by_resource = _from_infracost(Path(str(infracost)).expanduser())
        if currency and currency != prices.currency:
            raise Refusal(
                f"report_currency is {currency}, and {infracost} is in {prices.currency}. Make them agree."
            )
    prices.currency = str(currency or prices.currency)
    return prices


def _price(given: object, origin: str) -> float:
    try:
        price = float(str(given))
    except ValueError:
        price = math.nan
    if not 0 <= price < math.inf:
        raise Refusal(f"{origin} at {str(given)!r}. Give the price of one machine for an hour, as in 12.50.")
    return price


def _from_infracost(path: Path) -> tuple[str, dict[str, float]]:
    try:
        document = json.loads(path.read_bytes())
        return document["currency"].strip(), _agreed(_resources(document["projects"], path))
    except OSError as error:
        raise Refusal(f"report_infracost is {path}, which cannot be read: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise Refusal(
            f"report_infracost is {path}, which is not the output of `infracost breakdown --format json`."
        ) from None


def _resources(
    projects: Iterable[Mapping[str, Mapping[str, list[Mapping[str, str]]]]], path: Path
) -> Iterator[tuple[str, float]]:
    for project in projects:
        for each in (project["breakdown"] or {}).get("resources") or ():
            if each.get("hourlyCost") is not None:
                yield each["name"], _price(each["hourlyCost"], f"{path} has {each['name']}")


def _agreed(prices: Iterable[tuple[str, float]]) -> dict[str, float]:
    found: dict[str, set[float]] = {}
    for name, price in prices:
        found.setdefault(name, set()).add(price)
    return {name: each.pop() for name, each in found.items() if len(each) == 1}
