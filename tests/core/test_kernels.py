"""The cache of compiled kernels, after power cuts and on a full disk."""

import errno
import importlib.util
import itertools
import sys

import pytest
from numba.core import caching, config

SOURCE = "from edged.core.kernels import kernel\n@kernel\ndef answer(x):\n    return x + {}\n"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """start() loads a kernel afresh and calls it. It returns the result, and whether the cache had the code."""
    monkeypatch.setattr(config, "CACHE_DIR", "")
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (tmp_path / "sample.py").write_text(SOURCE.format(1))

    def load():
        spec = importlib.util.spec_from_file_location("sample", tmp_path / "sample.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, "sample", module)
        spec.loader.exec_module(module)
        return module.answer(1), bool(module.answer.stats.cache_hits)

    return load


def flip_machine_code(data):
    place = data.find(b"ELF") + 100 if b"ELF" in data else len(data) // 2
    return data[:place] + bytes([data[place] ^ 0xFF]) + data[place + 1 :]


def test_a_damaged_file_is_compiled_again_and_mended(start, tmp_path):
    assert [start(), start()] == [(2, False), (2, True)]
    damages = (lambda data: b"", lambda data: bytes(len(data)), lambda data: data[:-20])
    for ending, damage in [*itertools.product(("nbi", "nbc"), damages), ("nbc", flip_machine_code)]:
        (file,) = tmp_path.glob(f"__pycache__/*.{ending}")
        file.write_bytes(damage(file.read_bytes()))
        assert [start(), start()] == [(2, False), (2, True)]


def test_a_failed_write_neither_fails_the_call_nor_revives_old_code(start, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    start()
    (tmp_path / "sample.py").write_text(SOURCE.format(100))
    monkeypatch.setattr(caching.IndexDataCacheFile, "_save_data", full)
    assert [start(), start()] == [(101, False), (101, False)]
