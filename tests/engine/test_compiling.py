import runpy
import subprocess
import sys

from edged.engine import compiling


def test_children_are_started_once_and_only_for_what_the_cache_lacks(engine, tmp_path, monkeypatch):
    engine.service.warm_up()
    children = []
    real = subprocess.Popen

    def start(*arguments, **options):
        children.append(real(*arguments, **options))
        return children[-1]

    monkeypatch.setattr(subprocess, "Popen", start)
    source = tmp_path / "new.py"
    source.write_text("from edged.core.kernels import kernel\n@kernel\ndef twice(number):\n    return 2 * number\n")
    twice = runpy.run_path(str(source), run_name="edged.new")["twice"]
    compiling._fill_cache.cache_clear()
    with compiling.compiled_apart():
        engine.service.warm_up()
        assert children == []
        assert (twice(2), twice(0.25)) == (4, 0.5)
    assert [child.returncode for child in children] == [0] * min(compiling.CORES, 2)


AFTER_WARMING = """
import gc, sys
import numpy as np
from edged import Engine
from edged.core.nesting import Kernel
from edged.extraction.extractor import extract
from edged.extraction.model import Model
from edged.synthetic import Finger

whole, again = (Finger(1).impression(number) for number in (0, 1))
presses = [again[top : top + 128, 80:208].copy() for top in (100, 130)]
with Engine(sys.argv[1]) as engine:
    engine.service.warm_up()
    kernels = {each: len(each.overloads) for each in gc.get_objects() if isinstance(each, Kernel)}
    lines = (f"{x:.0f} {y:.0f} {np.degrees(angle):.0f}" for x, y, angle, *_ in extract(whole, Model.default()).minutiae)
    prints = [whole, again[::-1].copy(), *presses, "\\n".join(lines).encode()]
    for number, each in enumerate([*prints, presses]):
        engine.enroll(str(number), each, allow_duplicate=True)
    for each in prints:
        engine.identify(each), engine.candidates(each), engine.assess([each])
    engine.classify(whole), engine.enhance(whole), engine.verify("5", presses[0]), engine.remove("0")
print(*(each.__name__ for each, loaded in kernels.items() if len(each.overloads) > loaded), end="")
"""


def test_no_request_waits_for_a_kernel_once_the_service_is_warm(tmp_path):
    run = subprocess.run([sys.executable, "-c", AFTER_WARMING, tmp_path / "gallery"], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (0, ""), run.stderr
