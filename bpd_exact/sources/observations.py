"""The last step in reading a POMDP, whatever its source."""

from collections.abc import Mapping

from bpd_exact.model.mdp import MDP, is_finished, with_notes, with_observations
from bpd_exact.runtime.messages import quoted

OBSERVED_NOTE = "counts see only observations; PolicySpace(mdp, groups={}) sees the whole state"


def as_pomdp(mdp: MDP, observations: Mapping[str, str]) -> MDP:
    """The model in which each state shows only its observation, with notes on what that means."""
    number = len(set(observations.values()))
    noun = "observation" if number == 1 else "observations"
    notes = [f"the model is a POMDP with {number} {noun}"]
    first: dict[str, str] = {}
    for state, seen in observations.items():
        if is_finished(mdp, state):
            continue
        other = first.setdefault(seen, state)
        if set(mdp.actions(state)) != set(mdp.actions(other)):
            notes.append(
                f"{quoted(other)} and {quoted(state)} look alike but differ in their "
                "actions, so a policy that sees only observations has just those that they share"
            )
            break
    return with_notes(with_observations(mdp, observations), notes)


def noted_for_library(mdp: MDP) -> MDP:
    """Tell a caller in Python how to see the whole state of a POMDP. The commands have a flag."""
    return with_notes(mdp, [OBSERVED_NOTE]) if mdp.observations else mdp
