"""The race's command line, and the heats that it selects."""

import argparse
import os
import random
import re
from pathlib import Path

from cases import HEADER, MODES, Case, Heat, read_table
from wide import FAMILIES, varied, wide_table
from workers import HERE, PEERS, TARGET

CASES = HERE.parent / "cases"
TABLES = ("tiny", "networks", "tccg", "batched", "unary", "hptt", "planning")
# The tables that are drawn from a seed, and their families of cases.
DRAWN = {"wide": tuple(FAMILIES), "pairs": ("pair",)}
# What a run with no --modes does with a table, if not just `assign`.
DEFAULT_MODES = {"networks": ("assign", "gradient"), "planning": ("first",)}
PLAN_MODES = ("assign", "fresh", "column-major", "sliced", "varying", "first")


def parse_options() -> argparse.Namespace:
    cpus = len(os.sched_getaffinity(0))
    parser = argparse.ArgumentParser(
        prog="python benches/race", description="Races tensorops against its peers, case by case."
    )

    def pattern(text: str) -> re.Pattern[str]:
        try:
            return re.compile(text)
        except re.error as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    add = parser.add_argument
    add("--tables", nargs="+", default=TABLES, help=f"{', '.join([*TABLES, *DRAWN])} or a file")
    add("--filter", type=pattern, default="", help="a regular expression for 'NAME TYPE'")
    add("--modes", nargs="+", choices=(*MODES, "all"), help="the statements and layouts to time")
    add("--peers", nargs="*", choices=PEERS, default=PEERS, help="no name leaves all out")
    add("--threads", nargs="+", type=int, default=sorted({1, cpus}), help="default: 1 and all")
    add("--seconds", type=float, default=0.045, help="the time for each side on each case")
    add("--front", choices=("macro", "plan"), default="macro", help="tensor! or Plan::run_into")
    add("--seed", type=int, default=random.randrange(10**6), help="of drawn and varied tables")
    add("--vary", action="store_true", help="draw other extents and label orders for the tables")
    add("--count", type=int, default=40, help="cases in a drawn table")
    add("--reuse", type=Path, metavar="TSV", help="for tuning: take the peers' times from here")
    add("--no-check", action="store_true", help="for tuning: do not check the values")
    add("--build-only", action="store_true", help="build the workers and stop")
    add("--report", nargs="+", type=Path, metavar="TSV", help="only summarise and plot these")
    add("--out", type=Path, default=TARGET, help="the folder for the results")
    options = parser.parse_args()
    if not all(1 <= threads <= cpus for threads in options.threads):
        parser.error(f"--threads must be between 1 and {cpus}")
    if not 0 < options.seconds <= 60:
        parser.error("--seconds must be above 0, and at most 60")
    return options


def table_cases(table: str, options: argparse.Namespace) -> list[Case]:
    path = CASES / f"{table}.tsv" if table in TABLES else Path(table)
    if table in DRAWN:
        cases = wide_table(options.seed, options.count, DRAWN[table])
    elif not path.is_file():
        raise SystemExit(f"{table} is neither a file nor one of {', '.join([*TABLES, *DRAWN])}")
    elif options.vary:
        cases = [varied(case, options.seed) for case in read_table(path)]
    else:
        return list(read_table(path))
    path = options.out / f"{path.stem}-{options.seed}.tsv"
    path.write_text("\n".join([HEADER, *(case.row for case in cases), ""]))
    print(f"The table {table} of seed {options.seed} is in {path}")
    return cases


def select_heats(options: argparse.Namespace) -> list[Heat]:
    heats = []
    for table in options.tables:
        name, cases = Path(table).stem, table_cases(table, options)
        modes = options.modes or DEFAULT_MODES.get(name, ("assign",))
        heats += [
            Heat(name, mode, case)
            for mode in (MODES if "all" in modes else modes)
            if options.front == "macro" or mode in PLAN_MODES
            for case in cases
            if options.filter.search(f"{case.name} {case.dtype}")
        ]
    heats = [heat for heat in heats if heat.applies]
    if not heats:
        raise SystemExit("no case fits the tables, the filter, the modes and the front end")
    return heats
