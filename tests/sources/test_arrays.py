from collections import Counter
from fractions import Fraction as F

import numpy as np
import pytest
import scipy
from scipy import sparse

from bpd_exact import MDP, BPDError, LimitExceeded, enumerate_policies, from_arrays, load
from bpd_exact.runtime import limits

# Forest management: wait, with a 1 in 10 chance of fire, or cut.
P = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
R = np.array([[0, 0], [0, 1], [4, 2]])
Q = P.transpose(1, 0, 2)
PER_TRANSITION = np.repeat(R.T[:, :, None], 3, axis=2)
PAIRS = {"s_indices": [0, 0, 1, 1, 2, 2], "a_indices": [0, 1] * 3}


def build(transitions=P, rewards=R, **options):
    return from_arrays(transitions, rewards, **{"gamma": 0.9, "start": 0, **options})


def values(mdp):
    return Counter(value for _, value in enumerate_policies(mdp))


def test_forest():
    assert values(build()) == {0: 4, F(810, 181): 2, F(131220, 24661): 1, F(6561, 250): 1}


FORMS = {
    "quantecon": (Q, R),
    "lists": (P.tolist(), R.tolist()),
    "float32": (P.astype("f4"), R.astype("f4")),
    "list of float32": (list(P.astype("f4")), R),
    "text": (P.astype(str), R.astype(str)),
    "fractions": (np.vectorize(F)(P.astype(str)), R.astype(object)),
    "sparse": ([sparse.csr_matrix(m) for m in P], sparse.csr_array(R)),
    "sparse float32": (tuple(sparse.csc_array(m, dtype="f4") for m in P), R),
    "per transition": (P, PER_TRANSITION),
    "sparse per transition": (P, [sparse.lil_array(m) for m in PER_TRANSITION]),
    "quantecon per transition": (Q, PER_TRANSITION.transpose(1, 0, 2)),
}
if np.lib.NumpyVersion(scipy.__version__) >= "1.15.0":
    FORMS["sparse with three axes"] = (sparse.coo_array(Q), R)


@pytest.mark.parametrize("form", FORMS)
def test_forms(form):
    mdp = build(*FORMS[form])
    assert (mdp, mdp.repairs, mdp.notes) == (build(), (), ())


def test_state_action_pairs():
    assert build(sparse.csr_array(Q.reshape(6, 3)), R.ravel(), **PAIRS) == build()


def test_rewards_per_state_and_a_start_vector():
    mdp = build(P, [1, 0.5, 10**30 + 1], start=np.ones(3) / 3)
    assert [mdp.outcomes(s, 1)[0].reward for s in range(3)] == [1, F(1, 2), 10**30 + 1]
    assert list(mdp.start.values()) == [F(1, 3)] * 3


def test_square_shapes_need_a_layout():
    moves, pay = [[[0.5, 0.5], [0, 1]], [[0, 1], [0.5, 0.5]]], [[5, 10], [-1, -np.inf]]
    with pytest.raises(BPDError, match="--layout"):
        build(moves, pay)
    assert values(build(moves, pay, gamma=0.95, layout="S,A,S")) == {-9: 1, F(-60, 7): 1}
    swapped = build(moves, pay, layout="pymdptoolbox")
    assert [outcome.next for outcome in swapped.outcomes(0, 1)] == ["1"]
    stay = [[[1, 0], [1, 0]], [[0, 1], [0, 1]]]
    assert [build(stay, [0, 0], layout=name).outcomes(1, 0)[0].next for name in ("ASS", "SAS")] == [
        "0",
        "1",
    ]


def test_unavailable_actions_leave_the_policy_space():
    moves, pay = P.copy(), R.astype(float)
    moves[1, 0] = moves[:, 2] = 0
    pay[1, 0] = -np.inf
    mdp = build(moves, pay)
    assert [mdp.actions(s) for s in range(3)] == [("0",), ("1",), ()]
    assert "left out: 4" in mdp.notes[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"transitions": P.transpose(1, 2, 0)}, r"shape \(3, 3, 2\)"),
        ({"transitions": [[[1], [1, 0]]]}, "unequal"),
        ({"transitions": P * 0}, "no action is available"),
        ({"transitions": P * np.nan}, "state '0', action '0'.*nan"),
        ({"rewards": R.T}, r"rewards have the shape \(2, 3\)"),
        ({"rewards": R + np.inf}, "reward: 'inf'"),
        ({"layout": "S,A,S"}, "fits A,S,S"),
        ({"start": [1, 0]}, "3 probabilities"),
        ({"s_indices": [0]}, "a_indices"),
        (
            {"transitions": Q.reshape(6, 3), "rewards": R.ravel(), **PAIRS, "a_indices": [0] * 6},
            "distinct",
        ),
    ],
)
def test_refusals(arguments, cause):
    with pytest.raises(BPDError, match=cause):
        build(**arguments)


def test_npz(tmp_path):
    np.savez_compressed(tmp_path / "m.npz", Q=Q.astype("f4"), R=R, beta=0.9, start=0, V=[1])
    mdp = load(tmp_path / "m.npz")
    assert (mdp, mdp.notes) == (build(), ("ignored 'V'",))
    assert load(tmp_path / "m.npz", gamma=0, start=2) == build(gamma=0, start=2)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"P": P.astype(object), "R": R}, "never unpickled"),
        ({"arr_0": P, "arr_1": R}, "name the arrays"),
        ({"P": P, "T": P, "R": R}, "keep one"),
        ({"P": P, "R": R}, "--gamma.*--start"),
    ],
)
def test_npz_refusals(tmp_path, arrays, cause):
    np.savez(tmp_path / "m.npz", **arrays)
    with pytest.raises(BPDError, match=cause):
        load(tmp_path / "m.npz")


def test_the_limit_on_size_applies_before_unpacking(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10_000)
    np.savez_compressed(tmp_path / "m.npz", P=np.zeros((2, 99, 99)), R=R)
    with pytest.raises(LimitExceeded):
        load(tmp_path / "m.npz")


def test_a_mask_is_not_dropped():
    rewards = np.ma.masked_equal([[1, 2, 9], [3, 4, 5]], 9)
    with pytest.raises(BPDError, match="rewards: some entries are masked"):
        from_arrays(np.full((3, 2, 2), 0.5), rewards, gamma=0.9, start=0)


@pytest.mark.parametrize(("state", "successor"), [(1, 1.0), (1, True), ((1,), (np.float32(1),))])
def test_equal_objects_do_not_become_two_states(state, successor):
    with pytest.raises(BPDError, match="equal but print differently"):
        MDP([(state, "stay", successor, 1, 1)], gamma=0.9, start=state)
    assert MDP([(1, 0, np.int64(1), 1)], gamma=0.9, start=1).states == ("1",)


@pytest.mark.parametrize("row", [[0, 1, 0], [0, 0, 0]])
def test_a_state_whose_actions_are_all_barred_is_no_exit(row):
    moves = [[[1, 0, 0], [0, 0.5, 0.5]], [row, row], [[0, 0, 1], [0, 0, 1]]]
    pay = [[-1, 0], [-np.inf, -np.inf], [0, 0]]
    with pytest.raises(BPDError, match="state '1' can be reached"):
        build(moves, pay)
    assert build(moves, pay, start=2).actions(1) == ()
    pay[0][1] = -np.inf
    assert build(moves, pay).actions(0) == ("0",)


SUCCESSORS, PAID = np.array([[1, 0], [2, -1], [2, -1]]), np.array([[0, 0], [0, 0.1], [0, 1]])
BRIDGE = [(0, 0, 1, 1), (0, 1, 0, 1), (1, 0, 2, 1), (1, 1, "(end)", 1, "1/10")]
BRIDGE += [(2, 0, 2, 1), (2, 1, "(end)", 1, 1)]


@pytest.mark.parametrize("types", [("int64", "float32"), ("int8", "float64"), (">i4", "str")])
def test_successors_in_the_layout_of_bridge(types, tmp_path):
    moves, paid = np.asfortranarray(SUCCESSORS.astype(types[0])), PAID.astype(types[1])
    np.savez_compressed(tmp_path / "m.npz", transitions=moves, rewards=paid, screens=[object()])
    assert load(tmp_path / "m.npz", gamma=1) == MDP(BRIDGE, gamma=1, start=0)
    assert load(tmp_path / "m.npz", gamma=1, start=2) == MDP(BRIDGE, gamma=1, start=2)
    assert from_arrays(moves.tolist(), paid, gamma=1, start=1) == MDP(BRIDGE, gamma=1, start=1)


@pytest.mark.parametrize(
    ("moves", "paid", "cause"),
    [
        (SUCCESSORS.astype(float), PAID, "integers, not float64"),
        (SUCCESSORS.astype("uint8"), PAID, "state 1, action 1 has 255"),
        (SUCCESSORS - 1, PAID, "has -2"),
        (SUCCESSORS.T, PAID.T, "from 0 to 1 or -1"),
        (SUCCESSORS, PAID[:, 0], "rewards of the same shape"),
    ],
)
def test_successors_that_were_saved_otherwise_are_refused(moves, paid, cause):
    with pytest.raises(BPDError, match=cause):
        from_arrays(moves, paid, gamma=1, start=0)


def test_arrays_under_other_names(tmp_path):
    np.savez(path := tmp_path / "m.npz", tx=SUCCESSORS, P=PAID, d_0=[0, 0.5, 0.5], gamma=0.5)
    expected = MDP(BRIDGE, gamma=0.5, start={1: 0.5, 2: 0.5})
    assert load(path, arrays="transitions=tx,rewards=P,start=d_0") == expected
    assert load(path, arrays={"transitions": "tx", "rewards": "P", "start": "d_0"}) == expected
    for arrays, cause in [
        (None, "no rewards among 'tx', 'P', 'd_0', 'gamma'.*--arrays"),
        ("transitions=t_x", "did you mean 'tx'"),
        ("reward=P", "did you mean 'rewards'"),
        ("transitions=tx,rewards=tx", "named twice"),
    ]:
        with pytest.raises(BPDError, match=cause):
            load(path, arrays=arrays)
    with pytest.raises(BPDError, match=r"--arrays is only for \.npz"):
        load("grid", arrays="rewards=P")
