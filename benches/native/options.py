"""The command line that both benchmarks share."""

import argparse
from pathlib import Path

import problems


def parser(description: str) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    made.add_argument("workloads", nargs="*", metavar="WORKLOAD", type=workload, default=problems.NAMES)
    made.add_argument("--trials", type=int, default=300)
    made.add_argument("--strategy", default="stormdrop")
    made.add_argument("--seed", type=int, default=1)
    made.add_argument("--size", action="append", default=[], metavar="NAME=N", help="in each workload that has it")
    made.add_argument("--rounds", type=int, default=25)
    made.add_argument("--logs", type=Path, default=Path(__file__).with_name("logs"))
    return made


def workload(name: str) -> str:
    if name not in problems.NAMES:
        raise argparse.ArgumentTypeError(f"there is no workload {name}; there are {', '.join(problems.NAMES)}")
    return name


def sizes_and_folder(name: str, arguments: argparse.Namespace) -> tuple[dict[str, int], Path]:
    overrides = dict(size.split("=") for size in arguments.size)
    sizes = {size: int(overrides.get(size, value)) for size, value in problems.declared_sizes(name).items()}
    return sizes, arguments.logs.resolve() / "-".join([name, arguments.strategy, *map(str, sizes.values())])
