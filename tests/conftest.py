import gc
import os
import signal

import pytest
from hypothesis import HealthCheck, settings

import bpd_exact as bpd
from tests.effort import QUICK, THOROUGH

settings.register_profile(
    "thorough",
    max_examples=THOROUGH,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("quick", settings.get_profile("thorough"), max_examples=QUICK)
settings.load_profile("quick")

# A shell starts background jobs with Ctrl-C ignored, and some tests press it.
signal.signal(signal.SIGINT, signal.default_int_handler)

gc.set_threshold(50_000, 20, 100)  # As the commands do. Full collections are slow in a large heap.


@pytest.fixture(scope="session", autouse=True)
def compile_once():
    """Have two workers compile one form of the kernel each, which the other then loads."""
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    if worker not in ("gw0", "gw1"):
        return
    from flint import fmpq

    from bpd_exact.engine.methods.kernel import Kernel
    from bpd_exact.engine.scheduling.plan import Plan

    plan = Plan(bpd.PolicySpace(bpd.random_mdp(6)), 10**9)
    (kernel,) = Kernel.offers(plan.question, [fmpq(5)])
    if worker == "gw1":
        kernel = kernel.gathering(0)
    kernel.prepare()
