"""Save ledgers and resume from them. docs/formats/checkpoints.md specifies the file."""

import hashlib
import json
import math
import warnings
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from flint import fmpq, fmpz

from bpd_exact.engine.bins import ABOVE, BELOW, EQUAL, Tally
from bpd_exact.engine.interface import Box, Computation, Search
from bpd_exact.engine.scheduling.known import Known
from bpd_exact.engine.scheduling.ledger import BoxLedger, Ledger, StepLedger
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.model.mdp import formerly_named
from bpd_exact.model.space import PolicySpace
from bpd_exact.numbers.numerals import exact_text
from bpd_exact.runtime.deadline import now
from bpd_exact.runtime.errors import BPDError, LimitExceeded, UnsavedWork
from bpd_exact.runtime.files import PathName, check_writable, write_whole

FORMAT, FIRST_FORMAT = "bpd-checkpoint/2", "bpd-checkpoint/1"
MAX_BYTES = 1 << 30
SAVE_EVERY = 1.0  # Seconds.

# Format 1 names methods by their text for people. The others had one step, and saved only its end.
FIRST_FORMAT_IDS = {
    "reachability": "reachability",
    "deterministic paths": "paths",
    "float bounds and lanes": "kernel",
    "exact bounds": "completions",
    "sparse bounds": "completions",
}


class Checkpoint:
    """The file that holds a count's ledgers, and what is ``known`` from them."""

    def __init__(self, path: PathName, plan: Plan, known: Known) -> None:
        self._path = Path(path)
        self._plan = plan
        self._known = known
        self._due = -math.inf  # The time of the next saving.
        self._failed = False

    def save_if_due(self, ledgers: Sequence[Ledger]) -> None:
        """Save about once a second, but for at most a twentieth of the time."""
        began = now()
        if began >= self._due:
            self.save(ledgers)
            self._due = began + max(SAVE_EVERY, 20 * (now() - began))

    def save(self, ledgers: Sequence[Ledger]) -> None:
        """Replace the file. If that fails, the old one stays, and the user is told once."""
        proved = [
            [str(tau), self._known.methods.get(tau, ""), *map(exact_text, sides)]
            for tau, sides in self._known.sides.items()
        ]
        begun = [each for each in ledgers if isinstance(each, BoxLedger) or each.results]
        tasks = list(map(self._task, begun))
        document = {"format": FORMAT, "model": self._model, "proved": proved, "tasks": tasks}
        text = json.dumps(document | {"sha256": _digest(document)})
        try:
            write_whole(self._path, text)
        except OSError as error:
            if not self._failed:
                self._failed = True
                warnings.warn(
                    f"the checkpoint {self._path} could not be written: {error.strerror or error}. "
                    "The count goes on, and any earlier file is kept.",
                    UnsavedWork,
                    stacklevel=2,
                )

    def resume(self) -> list[Ledger]:
        """Learn what the file proves, and return those of its tasks that can be continued."""
        document = self.learn()
        if document is None:
            return []
        ledgers = [self._ledger(task, document["format"]) for task in document["tasks"]]
        return [ledger for ledger in ledgers if ledger]

    def learn(self) -> Any:
        """Learn what the file proves, and return its JSON, or None if there is no file yet.

        A path that can never be written is refused now, before any work is done.
        """
        check_writable(self._path)
        if not self._path.is_file():
            return None
        document = self._read()
        for tau, method, *counts in document.get("proved", []):
            below, equal, above, bad = map(_integer, counts)
            tally = {
                (BELOW, BELOW): below,
                (EQUAL, EQUAL): equal,
                (ABOVE, ABOVE): above,
                (BELOW, EQUAL): bad - below - equal,
            }
            self._known.learn([fmpq(tau)], Counter(tally), 1, method)
        return document

    def _task(self, ledger: Ledger) -> dict[str, Any]:
        """A ledger as JSON, with the model's own numbers for states and actions."""
        method = ledger.method
        reduced = self._plan.reduced
        task = {"thresholds": list(map(str, method.bins.thresholds)), "method": method.id}
        if isinstance(ledger, StepLedger):
            steps = [[step, *map(exact_text, result)] for step, result in ledger.results.items()]
            return task | {"steps": steps}
        ledger.tally()  # This raises an error unless the ledger holds every policy once.
        settled = sorted((span, n) for span, n in ledger.settled.items() if n)
        return task | {
            "settled": [[*span, exact_text(n * reduced.factor)] for span, n in settled],
            "open": [
                {
                    "span": box.span,
                    "picks": [[reduced.states[s], reduced.actions[s][a]] for s, a in box.picks],
                }
                for box in ledger.open
            ],
        }

    def _read(self) -> Any:
        """The file's JSON, if it is whole and belongs to this model and these thresholds."""
        if self._path.stat().st_size > MAX_BYTES:
            raise LimitExceeded(f"{self._path}: a checkpoint has at most {MAX_BYTES:,} bytes")
        try:
            document = json.loads(self._path.read_bytes())
        except (ValueError, RecursionError) as error:
            raise self._refusal(f"is not a checkpoint: it is not whole JSON ({error})") from None
        found = document.get("format") if isinstance(document, dict) else None
        if found not in (FORMAT, FIRST_FORMAT):
            raise self._refusal(f"is not a checkpoint of format {FORMAT}: its format is {found!r}")
        if document.pop("sha256", None) != _digest(document):
            raise self._refusal("was damaged or edited: its checksum does not match")
        if document["model"] != self._model and not self._has_former_names(document["model"]):
            raise self._refusal("belongs to another model, gamma or start")
        if found == FIRST_FORMAT:
            saved = [tau for task in document["tasks"] for tau in task["thresholds"]]
        else:
            saved = [tau for tau, *_ in document["proved"]]
        if set(saved) != set(map(str, self._known.sides)):
            raise self._refusal(f"belongs to other thresholds ({', '.join(saved)})")
        return document

    def _ledger(self, task: Any, format: str) -> Ledger | None:
        """The ledger of a saved task, or None if it is finished or cannot be continued."""
        thresholds = list(map(fmpq, task["thresholds"]))
        settled = Counter({(low, high): _integer(n) for low, high, n in task.get("settled", [])})
        id = task["method"]
        if format == FIRST_FORMAT:
            self._known.learn(thresholds, settled, 1, task["method"])
            id = FIRST_FORMAT_IDS.get(task["method"], "")
        if not self._known.undecided(thresholds):
            return None
        method = self._plan.method(id, thresholds)
        if isinstance(method, Computation):
            results = {step: list(map(_integer, result)) for step, *result in task["steps"]}
            waiting = [step for step in range(method.steps) if step not in results]
            return StepLedger(method, waiting, results)
        if isinstance(method, Search):
            return self._box_ledger(method, settled, task["open"])
        return None

    def _box_ledger(self, method: Search, settled: Tally, saved: list[Any]) -> BoxLedger | None:
        """The ledger of a saved search, or None if the model was then reduced in another way."""
        reduced = self._plan.reduced
        pick_of = {
            (reduced.states[state], frozenset(actions)): (state, row)
            for state, rows in enumerate(reduced.actions)
            for row, actions in enumerate(rows)
        }
        boxes = []
        for box in saved:
            named = [(state, frozenset(actions)) for state, actions in box["picks"]]
            if not pick_of.keys() >= set(named):
                return None
            picks = tuple(pick_of[each] for each in named)
            low, high = box["span"]
            boxes.append(Box(picks, reduced.system.restricted(picks).policies, (low, high)))
        unsettled = reduced.factor * sum(box.policies for box in boxes)
        if settled.total() + unsettled != self._known.policies:
            raise self._refusal("does not account for every policy")
        if any(policies % reduced.factor for policies in settled.values()):
            return None
        tally = Counter({span: policies // reduced.factor for span, policies in settled.items()})
        return BoxLedger(method, reduced.system.policies, boxes, tally)

    @cached_property
    def _model(self) -> str:
        """The digest by which a file says what space it belongs to."""
        return _digest(self._plan.space.description())

    def _has_former_names(self, digest: str) -> bool:
        """Whether a digest is this model's, under the names that an earlier release gave."""
        space = self._plan.space
        former = PolicySpace(formerly_named(space.mdp))
        return not space.used and digest == _digest(former.description())

    def _refusal(self, reason: str) -> BPDError:
        return BPDError(f"{self._path} {reason}; remove it or name another file to start afresh")


def _integer(text: str) -> int:
    return int(fmpz(text))  # int() stops at 4,300 digits.


def _digest(document: object) -> str:
    text = json.dumps(document, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode("ascii")).hexdigest()
