"""Runs benchmark cases beside PyTorch and the floor, and prints a table by group."""

import argparse
import contextlib
import json
import re
import statistics
import sys
from pathlib import Path

import torch

from . import cases
from .measure import measure

PEERS = ("eager", "compile", "numpy")
Result = tuple[cases.Case, dict[str, float]]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "--cases", type=Path, default=Path(__file__).with_name("cases.csv"), help="a case list"
    )
    parser.add_argument("--random", type=int, metavar="N", help="draw N cases of each family instead")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--megabytes",
        type=float,
        nargs=2,
        default=(4, 256),
        metavar=("LEAST", "MOST"),
        help="of a random input",
    )
    parser.add_argument("--match", type=re.compile, default="", metavar="REGEX", help='on "GROUP PROBLEM"')
    parser.add_argument(
        "--device", choices=("cuda", "cpu"), default="cuda" if torch.cuda.is_available() else "cpu"
    )
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS, help="eager is always run")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write each case's times here")
    parser.add_argument("--quiet", action="store_true", help="print only the table")
    return parser.parse_args()


def _best_peer(times: dict[str, float]) -> float:
    return min(times[peer] for peer in PEERS if peer in times)


def _print_table(results: list[Result]) -> None:
    print("\nEach contender's time over Tilewright's (geometric mean); the worst case against the best peer.")
    columns = [*PEERS, "best", "floor"]
    print(f"{'group':<16}{'cases':>6}" + "".join(f"{name:>9}" for name in columns) + "    worst")
    for group in dict.fromkeys(case.group for case, _ in results):
        rows = [(case, times | {"best": _best_peer(times)}) for case, times in results if case.group == group]
        ratios = [[times[name] / times["ours"] for _, times in rows if name in times] for name in columns]
        cells = "".join(f"{statistics.geometric_mean(r):>9.2f}" if r else f"{'-':>9}" for r in ratios)
        ratio, line = min((times["best"] / times["ours"], case.line) for case, times in rows)
        print(f"{group:<16}{len(rows):>6}{cells}{ratio:>9.2f}  {line}")


def main() -> None:
    options = _options()
    least, most = (megabytes * 2**20 for megabytes in options.megabytes)
    listed = (
        cases.draw(options.random, options.seed, least, most) if options.random else cases.read(options.cases)
    )
    chosen = [case for case in listed if options.match.search(f"{case.group} {case.line}")]
    if not chosen:
        raise ValueError("no case is selected")
    hardware = (
        torch.cuda.get_device_name()
        if options.device == "cuda"
        else f"CPU, {torch.get_num_threads()} threads"
    )
    print(f"{hardware}; PyTorch {torch.__version__}; times in microseconds")
    torch.manual_seed(options.seed)
    results: list[Result] = []
    with options.json.open("w") if options.json else contextlib.nullcontext() as log:
        for case in chosen:
            times = measure(case, options.device, options.peers)
            results.append((case, times))
            if log:
                print(json.dumps({"group": case.group, "problem": case.line, **times}), file=log, flush=True)
            if not options.quiet:
                print(
                    f"{case.line:<64}",
                    *(f"{name} {value:<9.2f}" for name, value in times.items()),
                    flush=True,
                )
    _print_table(results)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, TypeError) as error:
        sys.exit(f"bench: {error}")
