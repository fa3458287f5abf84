"""Times edged beside NBIS (pip install ".[benchmark]"), and prints Markdown tables. Run it on an idle machine.

extraction  one image from PNG bytes to descriptors
operations  every operation over the wire and HTTP, in Python and as a command, on galleries of each size
throughput  identifications a second on one core and on all
bulk        `edged enroll` of a folder of synthetic prints
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from tools.data import PRINTS

PARTS = ("extraction", "operations", "throughput", "bulk")


def gallery(arguments: argparse.Namespace, size: int) -> Path:
    folder = arguments.work / f"gallery-{size}"
    if not folder.exists():
        draft = folder.with_suffix(".partial")
        options = ["--data", draft, "--prints", str(size), "--from", arguments.fill_from]
        subprocess.run([sys.executable, "-m", "tools.fill", *options], check=True, stdout=sys.stderr)
        draft.rename(folder)
    return folder


def sections(arguments: argparse.Namespace) -> Iterator[tuple[str, str]]:
    from tools.benchmark import load, operations, report
    from tools.benchmark.measuring import Prints

    small = Prints.read(arguments.small)
    sets = [small, Prints.read(arguments.large, scale=2, most=40)]
    parts = arguments.only or PARTS
    if "extraction" in parts:
        yield "extraction", report.extraction(sets)
    if "operations" in parts:
        galleries = [operations.measure(gallery(arguments, size), sets) for size in sorted(arguments.sizes)]
        peer = report.Peer(small)
        yield "scaling", report.scaling(galleries, small, peer)
        yield "operations", report.operations(galleries)
        yield "sizing", report.sizing(galleries)
        folder = arguments.page.parent / "pictures" if arguments.page else arguments.work
        report.plot(galleries, small, peer, folder / "scaling.png")
    if "throughput" in parts:
        yield "throughput", load.throughput(gallery(arguments, min(arguments.sizes)), small)
    if "bulk" in parts:
        yield "bulk", load.bulk(arguments.work / f"images-{arguments.images}", arguments.images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--work", type=Path, required=True, help="keeps gallery-SIZE and images-COUNT between runs")
    parser.add_argument("--only", choices=PARTS, nargs="+")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--images", type=int, default=10_000, help="for bulk")
    parser.add_argument("--small", type=Path, default=PRINTS / "test/fvc2002-db1b/manifest.csv", help="plain prints")
    parser.add_argument(
        "--large", type=Path, default=PRINTS / "test/sd4/manifest.csv", help="rolled prints, to enlarge"
    )
    parser.add_argument("--fill-from", type=Path, default=PRINTS / "train", help="the prints for tools.fill")
    parser.add_argument("--page", type=Path, help="put the tables into this page, such as docs/speed.md")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name, text in sections(arguments):
        print(f"## {name}\n\n{text}", flush=True)
        if arguments.page:
            between = re.compile(f"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
            arguments.page.write_text(between.sub(f"\\1\n{text}\n\\2", arguments.page.read_text()))


if __name__ == "__main__":
    main()
