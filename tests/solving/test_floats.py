import numpy as np
import pytest

from bpd_exact import random_mdp
from bpd_exact.model.numbering import system_of
from bpd_exact.solving import floats


@pytest.mark.parametrize(
    "limits", [{}, {"HUB": 7}, {"HUB": 0}, {"ITERATED_STATES": 0, "ITERATIONS": 0}], ids=str
)
def test_every_order_of_elimination_solves_the_same_equations(monkeypatch, limits):
    for name, limit in limits.items():
        monkeypatch.setattr(floats, name, limit)
    table = floats.FloatSystem.of(system_of(random_mdp(300, 1)))
    rows = table.rows
    x = rows.solver()(rows.reward)
    assert x == pytest.approx(np.linalg.solve(np.eye(len(x)) - rows.moves.toarray(), rows.reward))
