"""Searches for an order with a peer. usage: peers.py omeco|cotengra SECONDS < NETWORK.json

It prints the order as JSON pairs, in which the result of step k has the number len(inputs) + k.
"""

import json
import sys
import time
import warnings
from typing import Any, TypedDict


class Network(TypedDict):
    inputs: list[list[int]]
    output: list[int]
    extents: list[int]


def with_omeco(network: Network, seconds: float) -> list[list[int]]:
    """omeco takes no budget, so its default annealing trial is repeated until the time is up."""
    import omeco

    inputs, sizes = network["inputs"], dict(enumerate(network["extents"]))
    annealer = omeco.TreeSA(ntrials=1, score=omeco.ScoreFunction(sc_weight=0.0))
    deadline = time.monotonic() + seconds
    trees: list[Any] = []
    while not trees or time.monotonic() < deadline:
        trees.append(omeco.optimize_code(inputs, network["output"], sizes, annealer))
    best = min(trees, key=lambda tree: omeco.contraction_complexity(tree, inputs, sizes).tc)
    pairs: list[list[int]] = []

    def number(node: dict[str, Any]) -> int:
        if "args" not in node:
            return int(node["tensor_index"])
        pairs.append([number(child) for child in node["args"]])
        return len(inputs) + len(pairs) - 1

    number(best.to_dict())
    return pairs


def with_cotengra(network: Network, seconds: float) -> list[list[int]]:
    import cotengra

    symbols = [cotengra.get_symbol(label) for label in range(len(network["extents"]))]
    search = cotengra.HyperOptimizer(
        minimize="flops", max_time=seconds, max_repeats=sys.maxsize, reconf_opts={}, parallel=False
    )
    tree = search.search(
        [[symbols[label] for label in labels] for labels in network["inputs"]],
        [symbols[label] for label in network["output"]],
        dict(zip(symbols, network["extents"], strict=True)),
    )
    return [list(pair) for pair in tree.get_ssa_path()]


if __name__ == "__main__":
    # cotengra warns of each optional package that it lacks, and trees can be as deep as wide.
    warnings.simplefilter("ignore")
    sys.setrecursionlimit(100_000)
    peer = {"omeco": with_omeco, "cotengra": with_cotengra}[sys.argv[1]]
    json.dump(peer(json.load(sys.stdin), float(sys.argv[2])), sys.stdout)
