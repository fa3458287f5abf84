import runpy
import subprocess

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
