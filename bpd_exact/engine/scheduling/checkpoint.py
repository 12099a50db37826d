"""Save ledgers and resume from them. docs/formats/checkpoints.md specifies the file."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from flint import fmpq, fmpz

from bpd_exact.engine.interface import Box, Computation, Search
from bpd_exact.engine.scheduling.known import Known
from bpd_exact.engine.scheduling.ledger import BoxLedger, Ledger, StepLedger
from bpd_exact.engine.scheduling.plan import Plan
from bpd_exact.model.mdp import formerly_named
from bpd_exact.model.space import PolicySpace
from bpd_exact.numbers.numerals import exact_text
from bpd_exact.runtime.errors import BPDError, LimitExceeded
from bpd_exact.runtime.files import PathName, replacing

FORMAT, FIRST_FORMAT = "bpd-checkpoint/2", "bpd-checkpoint/1"
MAX_BYTES = 1 << 30
SAVE_EVERY = 1.0

# Format 1 names methods by their text for people. The others had one step, and saved only its end.
FIRST_FORMAT_IDS = {
    "reachability": "reachability",
    "deterministic paths": "paths",
    "float bounds and lanes": "kernel",
    "exact bounds": "completions",
    "sparse bounds": "completions",
}


class Checkpoint:
    def __init__(self, path: PathName, plan: Plan, known: Known) -> None:
        self._path, self._plan, self._known = Path(path), plan, known
        self._due = 0.0

    def save(self, ledgers: Sequence[Ledger], if_due: bool = False) -> None:
        began = time.monotonic()
        if if_due and began < self._due:
            return
        proved = [
            [str(tau), self._known.methods.get(tau, ""), *map(exact_text, sides)]
            for tau, sides in self._known.sides.items()
        ]
        begun = (each for each in ledgers if isinstance(each, BoxLedger) or each.results)
        tasks = list(map(self._task, begun))
        document = {"format": FORMAT, "model": self._model, "proved": proved, "tasks": tasks}
        with replacing(self._path) as scratch:
            scratch.write_text(json.dumps(document | {"sha256": _digest(document)}), "ascii")
        self._due = began + max(SAVE_EVERY, 20 * (time.monotonic() - began))

    def resume(self) -> list[Ledger]:
        """Learn what the file proves, and return those of its tasks that can be continued."""
        if not self._path.is_file():
            return []
        document = self._read()
        for tau, method, *counts in document.get("proved", []):
            below, equal, above, bad = map(_integer, counts)
            tally = {(0, 0): below, (1, 1): equal, (2, 2): above, (0, 1): bad - below - equal}
            self._known.learn([fmpq(tau)], Counter(tally), 1, method)
        ledgers = [self._ledger(task, document["format"]) for task in document["tasks"]]
        return [ledger for ledger in ledgers if ledger]

    def _task(self, ledger: Ledger) -> dict[str, Any]:
        method, reduced = ledger.method, self._plan.reduced
        task = {"thresholds": list(map(str, method.bins.thresholds)), "method": method.id}
        if isinstance(ledger, StepLedger):
            steps = [[step, *map(exact_text, result)] for step, result in ledger.results.items()]
            return task | {"steps": steps}
        ledger.tally()  # Refuses a torn record.
        settled = sorted((+ledger.settled).items())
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
        saved = [tau for task in document["tasks"] for tau in task["thresholds"]]
        saved = [tau for tau, *_ in document.get("proved", [])] or saved
        if set(saved) != set(map(str, self._known.sides)):
            raise self._refusal(f"belongs to other thresholds ({', '.join(saved)})")
        return document

    def _ledger(self, task: Any, format: str) -> Ledger | None:
        thresholds, reduced = list(map(fmpq, task["thresholds"])), self._plan.reduced
        settled = Counter({(low, high): _integer(n) for low, high, n in task.get("settled", [])})
        if format == FIRST_FORMAT:
            self._known.learn(thresholds, settled, 1, task["method"])
            task["method"] = FIRST_FORMAT_IDS.get(task["method"], "")
        method = self._known.undecided(thresholds) and self._plan.method(task["method"], thresholds)
        if isinstance(method, Computation):
            results = {step: list(map(_integer, result)) for step, *result in task["steps"]}
            return StepLedger(method, [i for i in range(method.steps) if i not in results], results)
        rows = {
            (reduced.states[state], frozenset(group)): (state, action)
            for state, groups in enumerate(reduced.actions)
            for action, group in enumerate(groups)
        }
        if not isinstance(method, Search):
            return None
        boxes = []
        for saved in task["open"]:
            picks = [(state, frozenset(group)) for state, group in saved["picks"]]
            if not rows.keys() >= set(picks):  # The model was reduced in another way.
                return None
            made = tuple(rows[pick] for pick in picks)
            low, high = saved["span"]
            boxes.append(Box(made, reduced.system.restricted(made).policies, (low, high)))
        if (
            settled.total() + reduced.factor * sum(b.policies for b in boxes)
            != self._known.policies
        ):
            raise self._refusal("does not account for every policy")
        if any(n % reduced.factor for n in settled.values()):
            return None
        tally = Counter({span: n // reduced.factor for span, n in settled.items()})
        return BoxLedger(method, reduced.system.policies, boxes, tally)

    @cached_property
    def _model(self) -> str:
        return _digest(self._plan.space.description())

    def _has_former_names(self, digest: str) -> bool:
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
