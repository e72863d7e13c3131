#!/usr/bin/env python3
"""Loads the example service with wrk: L1 on and off, with views gathered and sent at once."""

import argparse
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

from stage import Instance, Stage, wait_until

VIEWS = {"gathered": [], "each at once": ["--gather-ms", "0"]}
L1 = {"on": [], "off": ["--no-l1"]}


class Run(NamedTuple):
    requests: int
    rate: float
    p50_us: float
    p99_us: float


def run_wrk(instance: Instance, options: argparse.Namespace) -> Run:
    script = Path(__file__).with_name("requests.lua")
    command = ["wrk", "-t1", f"-c{options.connections}", f"-d{options.seconds}", f"-s{script}"]
    command += ["--timeout=30", f"http://127.0.0.1:{instance.port}", "--", str(options.products)]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    requests, duration_us, p50, p99, failures = map(float, output.splitlines()[-1].split())
    if failures or not requests:
        sys.exit(f"some requests failed:\n{output}")
    # So that the next case does not pay for this one's views.
    wait_until(lambda: instance.metric("l1cache_source_gathered_sums", "views") == 0, "sums go")
    return Run(int(requests), requests / duration_us * 1e6, p50, p99)


def add_products(stage: Stage, count: int) -> None:
    stage.start().stop()  # which creates the tables
    stage.sql(
        f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count}) "
        "INSERT INTO products SELECT i, 'Product number ' || i, 100 + i FROM n"
    )


def warm(instance: Instance, products: int, method: str) -> None:
    with closing(instance.connect()) as connection:
        for number in range(1, products + 1):
            connection.request(method, f"/products/{number}")
            connection.getresponse().read()


def print_table(runs: dict[tuple[str, str], list[Run]]) -> None:
    print("| Views | L1 | Requests a second | p50 | p99 | Over L1 off (least to most) |")
    print("| --- | --- | ---: | ---: | ---: | --- |")
    for (views, l1), own in runs.items():
        ratios = [run.rate / other.rate for run, other in zip(own, runs[views, "off"])]
        gain = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) " * (l1 == "on")
        rate, p50, p99 = (median(column) for column in list(zip(*own))[1:])
        print(f"| {views} | {l1} | {rate:,.0f} | {p50:,.0f} µs | {p99:,.0f} µs | {gain}|")


def measure(stage: Stage, options: argparse.Namespace) -> None:
    add_products(stage, options.products)
    cases = {(views, l1): stage.start(*VIEWS[views], *L1[l1]) for views in VIEWS for l1 in L1}
    # Every product is then in Redis and each L1, and every counter has been started.
    warm(cases["gathered", "on"], options.products, "HEAD")
    warm(cases["each at once", "on"], options.products, "GET")
    runs: dict[tuple[str, str], list[Run]] = {case: [] for case in cases}
    for number in range(options.rounds):
        print(f"round {number + 1} of {options.rounds}", file=sys.stderr)
        for case in list(cases)[:: -1 if number % 2 else 1]:
            runs[case].append(run_wrk(cases[case], options))
    print_table(runs)

    if any([instance.stop() for instance in cases.values()]):
        sys.exit("an instance could not flush its views")
    answered = options.products + sum(run.requests for own in runs.values() for run in own)
    ((stored,),) = stage.sql("SELECT sum(total) FROM views")
    print(f"\n{answered:,} requests were answered, and SQLite has {stored:,} views.")
    # wrk leaves a request open on each connection when it stops.
    if not 0 <= stored - answered <= options.connections * options.rounds * len(cases):
        sys.exit("those two should differ by no more than the requests that wrk left open")


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench catalogue", description=__doc__)
    parser.add_argument("program", help=argparse.SUPPRESS)
    for name, default in {"rounds": 5, "seconds": 3, "connections": 32, "products": 10000}.items():
        parser.add_argument(f"--{name}", type=positive, default=default, help=f"default {default}")
    options = parser.parse_args()
    with closing(Stage(options.program)) as stage:
        measure(stage, options)


if __name__ == "__main__":
    main()
