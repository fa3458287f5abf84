"""Rebuild both papers' tables and the data of their figures on the prints that we have, as JSON."""

import argparse
import json
from pathlib import Path

import numpy as np

from tools.papers import iqbal, watson

PAPERS = {"watson": watson.table_two, "iqbal": iqbal.figures}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PAPERS)
    parser.add_argument("--output", type=Path, default=Path("build/papers.json"))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chosen = [arguments.only] if arguments.only else PAPERS
    results = {name: PAPERS[name](np.random.default_rng(arguments.seed)) for name in chosen}
    arguments.output.parent.mkdir(parents=True, exist_ok=True)
    arguments.output.write_text(json.dumps(results, indent=1))
    rounded = json.loads(json.dumps(results), parse_float=lambda text: round(float(text), 4))
    for paper, parts in rounded.items():
        for part, rows in parts.items():
            if part != "figure_4":  # whole curves, which the file holds
                print(f"{paper} {part}", *(f"  {name}: {row}" for name, row in rows.items()), sep="\n")


if __name__ == "__main__":
    main()
