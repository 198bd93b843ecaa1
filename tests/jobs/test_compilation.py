"""One process compiles, and the others wait for it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from app import compilation
from app.compilation import one_compiler


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(compilation, "cache_folder", lambda: str(tmp_path))


def test_the_first_goes_alone_and_the_others_then_go_together():
    together = threading.Barrier(2, timeout=30)

    def load():
        with one_compiler("training"):
            together.wait()

    with ThreadPoolExecutor(2) as threads:
        with one_compiler("training"):
            others = [threads.submit(load) for _ in range(2)]
            with pytest.raises(TimeoutError):
                others[0].result(0.3)
        assert [other.exception() for other in others] == [None, None]


def test_a_warm_up_that_failed_does_not_count(tmp_path):
    with pytest.raises(MemoryError), one_compiler("training"):
        raise MemoryError
    assert not list(tmp_path.glob("*.compiled"))
