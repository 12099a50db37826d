"""What the user says about a model, and the last step of every reader."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from bpd_exact.model.mdp import MDP, Name, with_notes
from bpd_exact.numbers.rationals import Number
from bpd_exact.runtime.errors import BPDError
from bpd_exact.runtime.messages import choices, quoted
from bpd_exact.sources.parameters import Pairs

Start: TypeAlias = Name | Mapping[Any, Number]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of ``load``."""

    gamma: Number | None = None
    start: Start | None = None
    tolerance: Number | None = None
    strict: bool = False
    until: str | None = None
    reach: str | None = None
    reward: str | int | None = None
    property: str | None = None
    constants: str | None = None
    layout: str | None = None
    encoding: str | None = None
    slip: Number | None = None
    step_reward: Number | None = None
    legend: Pairs | None = None
    arrays: Pairs | None = None

    def build(
        self,
        transitions: Iterable[Sequence[Any]],
        *,
        gamma: Number | None = None,
        start: Start | None = None,
        states: Iterable[Name] | None = None,
        labels: Mapping[str, Sequence[str]] | None = None,
        notes: Iterable[str] = (),
    ) -> MDP:
        """Make the model from what its source holds. The user's gamma and start come first."""
        if self.gamma is not None:
            gamma = self.gamma
        elif self.reach is not None:
            gamma = 1  # Only then is the value a probability.
        start = start if self.start is None else self.start
        if gamma is None or start is None:
            flags = {"gamma": "--gamma (such as 0.95)", "start": "--start STATE"}
            missing = [
                name for name, held in zip(flags, (gamma, start), strict=True) if held is None
            ]
            raise BPDError(
                f"the model has no {' and no '.join(missing)}; "
                f"give {' and '.join(flags[name] for name in missing)}"
            )
        mdp = MDP(
            transitions,
            gamma=gamma,
            start=start,
            states=states,
            tolerance=self.tolerance,
            strict=self.strict,
        )
        return self._aimed(with_notes(mdp, notes), labels or {})

    def _aimed(self, mdp: MDP, labels: Mapping[str, Sequence[str]]) -> MDP:
        """Apply ``until`` and ``reach``. Each names a label or, failing that, one state."""

        def targets(flag: str, label: str) -> Sequence[str]:
            if label not in labels and label not in mdp.states:
                known = choices(label, mdp.states)
                if any(sign in label for sign in '"&|!<>='):
                    known += "; expressions are only for DRN, PRISM and JANI files"
                raise BPDError(f"{flag}: the model has no label or state {quoted(label)}{known}")
            return labels.get(label, [label])

        notes = []
        if self.until is not None:
            stops = targets("--until", str(self.until))
            mdp = mdp.until(stops)
            notes.append(f"--until: rewards stop at {_described(str(self.until), stops)}")
        if self.reach is not None:
            goals = targets("--reach", str(self.reach))
            mdp = mdp.reach(goals)
            kind = "probability" if mdp.gamma == 1 else "discounted probability"
            notes.append(
                f"--reach: a value is the {kind} of reaching {_described(str(self.reach), goals)}"
            )
        return with_notes(mdp, notes)


def _described(label: str, states: Sequence[str]) -> str:
    return f"{quoted(label)} ({len(states)} state{'s' * (len(states) != 1)})"
