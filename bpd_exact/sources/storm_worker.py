"""Build a model with Storm and write it out as plain JSON. ``storm.py`` runs this as a script.

The arguments are the model's file, its constants, the output file and a JSON object of limits. The
output is the result of ``export``, or ``{"error": message}``, with ``"limit": true`` past a limit.
"""

import contextlib
import json
import sys
from pathlib import Path
from typing import Any


def build(path: str, constants: str) -> Any:
    """The whole model in exact arithmetic. Building for a property would drop choices."""
    import stormpy

    if path.lower().endswith(".drn"):
        named = stormpy.io.DirectEncodingParserOptions()
        named.build_choice_labeling = True
        try:
            return stormpy.build_model_from_drn[stormpy.Rational](path, options=named)
        except RuntimeError as error:
            if "@nr_choices) has to be declared" not in str(error):
                raise
            return stormpy.build_model_from_drn[stormpy.Rational](path)
    if path.lower().endswith(".jani"):
        source, _ = stormpy.parse_jani_model(path, property_filter=[])
    else:
        source = stormpy.parse_prism_program(path, prism_compatibility=True, simplify=False)
    check_type(source)
    if constants:
        source, _ = stormpy.instantiate_constants(source, constants)
    if undefined := [constant.name for constant in source.constants if not constant.defined]:
        example = ",".join(f"{name}=..." for name in undefined)
        raise ValueError(f"the model has undefined constants; give --constants {example}")
    options = stormpy.BuilderOptions(build_full=True)
    options.set_build_choice_origins(False)
    options.set_add_out_of_bounds_state()  # Otherwise a variable may silently wrap round.
    return stormpy.build_model[stormpy.Rational](source, options=options)


def check_type(model: Any) -> None:
    if model.model_type.name != "MDP":
        raise ValueError(
            f"the model's type is {model.model_type.name}, and only an MDP can be read"
        )


def export(model: Any) -> dict[str, Any]:
    """States and choices go by number, and every other number is text such as "1/3"."""
    matrix, states = model.transition_matrix, range(model.nr_states)
    labels = {name: list(model.labeling.get_states(name)) for name in model.labeling.get_labels()}
    if model.has_state_valuations() and labels.pop("out_of_bounds", None):
        raise ValueError("an update takes a variable out of its range")
    choices = range(matrix.nr_rows)
    return {
        "valuations": [model.state_valuations.to_string(s) for s in states]
        if model.has_state_valuations()
        else [],
        "labels": labels,
        "groups": [[matrix.get_row_group_start(s), matrix.get_row_group_end(s)] for s in states],
        "actions": [
            "+".join(sorted(model.choice_labeling.get_labels_of_choice(c)))
            if model.has_choice_labeling()
            else ""
            for c in choices
        ],
        "rows": [[(e.column, str(e.value)) for e in matrix.get_row(c)] for c in choices],
        "rewards": {
            name: {
                "states": list(map(str, paid.state_rewards)) if paid.has_state_rewards else [],
                "choices": list(map(str, paid.state_action_rewards))
                if paid.has_state_action_rewards
                else [],
            }
            for name, paid in model.reward_models.items()
        },
    }


def answer(path: str, constants: str, limits: dict[str, int]) -> dict[str, Any]:
    import resource

    with contextlib.suppress(ValueError, OSError):  # A lower limit may be in force already.
        resource.setrlimit(resource.RLIMIT_DATA, (limits["memory"], limits["memory"]))
    try:
        model = build(path, constants)
        check_type(model)
        for unit, found in ("states", model.nr_states), ("transitions", model.nr_transitions):
            if found > limits[unit]:
                error = f"the model has {found:,} {unit}, past the limit of {limits[unit]:,}"
                return {"error": error, "limit": True}
        return export(model)
    except MemoryError:
        return {"error": f"Storm passed the limit of {limits['memory']:,} bytes", "limit": True}
    except Exception as error:  # Storm's C++ errors arrive under many types.
        return {"error": getattr(error, "message", str(error))}


if __name__ == "__main__":
    _, source, constants, target, limits = sys.argv
    Path(target).write_text(json.dumps(answer(source, constants, json.loads(limits))), "ascii")
