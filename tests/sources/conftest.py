import multiprocessing
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import pytest

from bpd_exact.runtime.blocking import ChildDied


@pytest.fixture
def storm_preloaded(monkeypatch):
    """Fork each of Storm's processes from one that has imported it, which is many times quicker."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["pytest", "stormpy", "bpd_exact.sources.storm.worker"])

    def in_process(job, *arguments):
        with ProcessPoolExecutor(1, context) as pool:
            try:
                return pool.submit(job, *arguments).result()
            except BrokenExecutor:
                raise ChildDied from None

    monkeypatch.setattr("bpd_exact.sources.storm.reader.in_process", in_process)
