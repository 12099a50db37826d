import io
from fractions import Fraction as F

import pytest

from bpd_exact import MDP, BPDError, load

pd = pytest.importorskip("pandas")

TABLE = """Reward,From,Action,To,Prob,comment
0.1,0,1,0,0.3333333333333333,stay
2,0,1,1,0.6666666666666666,go
-1,1,0,2,1,end
"""


def frame():
    return pd.read_csv(io.StringIO(TABLE))


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: table.convert_dtypes(),
        lambda table: table.astype(str),
        lambda table: table.astype({"Reward": "float32", "Prob": "float32", "From": "category"}),
        lambda table: table.assign(Prob=[F(1, 3), F(2, 3), 1]).set_axis(list("zzy")),
    ],
)
def test_a_frame_is_read_like_its_table(change, tmp_path):
    (tmp_path / "m.csv").write_text(TABLE)
    expected, mdp = (
        load(tmp_path / "m.csv", gamma=1, start=0),
        MDP(change(frame()), gamma=1, start=0),
    )
    assert (mdp, mdp.notes) == (expected, expected.notes)


def test_rewards_may_be_left_out():
    mdp = MDP(frame().drop(columns=["Reward", "comment"]), gamma=1, start=0)
    assert {reward for *_, reward in mdp.transitions()} == {0}
    assert "no reward column" in mdp.notes[0]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda table: table.rename(columns={"Reward": "gain"}), "no column 'reward'"),
        (lambda table: table.set_index("From"), "no column 'state'.*reset_index"),
        (lambda table: table.assign(r=0), "'Reward', 'r' mean the same"),
        (lambda table: table.assign(done=False), "'done' is not read"),
        (lambda table: table.assign(idoutcome=[0, 1, 1]), "several models"),
        (lambda table: table.assign(To=[0, 1, None]), "row 2: the cell for 'next' is empty"),
        (lambda table: table.astype({"To": float}), "equal but print differently"),
    ],
)
def test_refusals(change, cause):
    with pytest.raises(BPDError, match=cause):
        MDP(change(frame()), gamma=1, start=0)
