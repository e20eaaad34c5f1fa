"""The times of a race, and the TSV file that keeps them."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from workers import OURS, PEERS, VALUE

SIDES = (OURS, *PEERS, VALUE)
KEY = ("table", "mode", "threads", "name", "dtype")
Key = tuple[str, str, int, str, str]


@dataclass(frozen=True)
class Result:
    """One heat on one thread count: the least possible time, and each side's time."""

    table: str
    mode: str
    threads: int
    name: str
    dtype: str
    limit: float
    seconds: dict[str, float]

    @property
    def key(self) -> Key:
        return self.table, self.mode, self.threads, self.name, self.dtype

    @property
    def group(self) -> str:
        return self.table if self.mode == "assign" else f"{self.table}, {self.mode}"

    @property
    def peers(self) -> dict[str, float]:
        return {side: time for side, time in self.seconds.items() if side in PEERS}

    @property
    def fastest_peer(self) -> str:
        return min(self.peers, key=self.peers.__getitem__, default="")

    @property
    def ratio(self) -> float | None:
        """The fastest peer's time over ours."""
        return self.seconds[self.fastest_peer] / self.seconds[OURS] if self.peers else None

    @property
    def share(self) -> float:
        """The least possible time over ours."""
        return self.limit / self.seconds[OURS]

    @property
    def over_value(self) -> float | None:
        """Our time with the gradients over our time without."""
        return self.seconds[OURS] / self.seconds[VALUE] if VALUE in self.seconds else None


def write_results(path: Path, results: Iterable[Result]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.writer(file, delimiter="\t", lineterminator="\n")
        writer.writerow([*KEY, "ratio", "share", "limit", *SIDES])
        for result in results:
            numbers = [result.ratio, result.share, result.limit, *map(result.seconds.get, SIDES)]
            writer.writerow([*result.key, *("" if x is None else f"{x:.4g}" for x in numbers)])


def read_results(path: Path) -> list[Result]:
    try:
        with path.open(newline="") as file:
            return [
                Result(
                    row["table"],
                    row["mode"],
                    int(row["threads"]),
                    row["name"],
                    row["dtype"],
                    float(row["limit"]),
                    {side: float(row[side]) for side in SIDES if row[side]},
                )
                for row in csv.DictReader(file, delimiter="\t")
            ]
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise SystemExit(f"{path} is not the results file of a race: {error!r}") from error
