"""The public surface, a line for each fact. Run this file to write it to surface.txt."""

import inspect
import json
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
from typer.main import get_command

import seuil
from seuil.cli import app
from seuil.metrics.figures import figures_of

SNAPSHOT = Path(__file__).with_name("surface.txt")
MODULES = ("seuil", "seuil.estimators", "seuil.links", "seuil.losses", "seuil.metrics")
SHOWN = "to_dict to_frame to_html to_text plot warnings"
NETWORK = "fit predict predict_proba decision_function boundary plot_boundary"
# The members that the manual lists. Results and models are not built by hand, so their constructors are not public.
MEMBERS = {
    "Accumulator": "__init__ update merge result",
    "Calibrator": "apply method classes",
    "Classifier": "predict predict_one explain describe monitor test validation info save digest task classes "
    "positive columns options version calibrator rule path",
    "Comparison": f"{SHOWN} models differences decisive verdicts best",
    "Costs": "__init__ gains from_table",
    "Difference": "value low high p_value p_unadjusted method verdict",
    "Estimate": "value low high method reason calibrated_range",
    "Evaluation": f"{SHOWN} metrics per_class confusion rule slices gaps task classes positive rows curve",
    "Explanation": f"{SHOWN} importance",
    "Monitoring": f"{SHOWN} ok drifted estimated",
    "Rule": "apply review threshold to_dict",
    "LinearClassifier": f"__init__ {NETWORK}",
    "MLPClassifier": f"__init__ {NETWORK}",
    "DecisionClassifier": "__init__ fit predict predict_proba review",
    "TextVectorizer": "__init__ fit transform",
    "TableEncoder": "__init__ fit transform",
}
# Under these keys, the next one is the user's own name or a metric's.
OPEN = ("metrics", "per_class", "slices", "models", "differences", "verdicts", "columns", "left_out", "class_counts")
OPEN += ("strongest", "prevalence", "table", "threshold", "from", "to", "class_factors")
OPEN += ("effects", "conditions", "estimated", "decisions", "shares", "periods")
OPAQUE = ("options", "settings", "validation_loss", "log_loss", "slices.*", "models.*", "per_class.*.*")


def signature(name, function):
    yield name
    for position, parameter in enumerate(inspect.signature(function).parameters.values()):
        place = {parameter.KEYWORD_ONLY: "", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, f"{position}: ")
        if parameter.name != "self":
            default = "" if parameter.default is parameter.empty else f"={parameter.default!r}"
            yield f"{name}({place}{parameter.name}{default})"


def python_names():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            yield from signature(path, value) if inspect.isfunction(value) else [path]
            for member in MEMBERS.get(name, "").split():
                found = None if member in inspect.get_annotations(value) else getattr(value, member)
                called = inspect.isfunction(found) or inspect.ismethod(found)
                yield from signature(f"{path}.{member}", found) if called else [f"{path}.{member}"]


def options():
    for name, command in get_command(app).commands.items():
        for position, parameter in enumerate(command.params):
            for flag in (*parameter.opts, *parameter.secondary_opts):
                written = flag if flag.startswith("-") else f"{position}: {flag.upper()}"
                yield f"seuil {name} {written}{' (repeats)' * parameter.multiple}{' (required)' * parameter.required}"


def keys(value, path):
    if isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(OPAQUE):
        for key, item in value.items():
            named = (
                path.endswith(OPEN)
                or path.endswith("differences.*")
                or (path.endswith("per_class.*") and key != "support")
            )
            yield (own := f"{path}.{'*' if named else key}")
            yield from keys(item, own)


def json_keys():
    rng = np.random.default_rng(0)
    z = 3 * rng.normal(size=(600, 3))
    truth, names = z[:, 0] > rng.logistic(size=600), np.array(["a", "b", "c"])
    data = {"x": z[:, 0], "z": z[:, 1], "y": truth, "g": z[:, 2] > 0}
    model = seuil.train(
        data, "y", algorithm="linear", costs="fp=1,fn=2", review_cost=0.2, prevalence=0.4, require="recall>=0.5"
    )
    scores = dict(zip(names, z.T, strict=True)) | {"y": names[(z + rng.gumbel(size=z.shape)).argmax(axis=1)]}
    tuned = {"score": list(names), "scale": "logit"}
    results = {
        "evaluate": [
            seuil.evaluate(truth, z[:, 0], scale="logit", gains="tp=2,fp=-1", by=data["g"]),
            seuil.evaluate([1], [1.0]),
        ],
        "train": [model.info()],
        "tune": [
            seuil.tune(scores, "y", **tuned, **objective).info()
            for objective in ({"maximize": "f1_macro"}, {"review_cost": 0.2})
        ],
        "test": [model.test(data)],
        "explain": [model.describe()],
        "monitor": [model.monitor(data | {"x": z[:, 0] + 9, "t": np.arange(600) % 2}, time="t", by="g")],
        "compare": [seuil.compare(truth, {"a": z[:, 0], "b": z[:, 1]}, scale="logit")],
    }
    for command, found in results.items():
        for result in found:
            yield from keys(json.loads(json.dumps(result.to_dict())), f"json {command} ")
    yield from (f"figure {task} {name}" for task in ("binary", "multiclass", "multilabel") for name in figures_of(task))


def surface():
    with warnings.catch_warnings(action="ignore"):
        return sorted({*python_names(), *options(), *json_keys()})


if __name__ == "__main__":
    SNAPSHOT.write_text("\n".join(surface()) + "\n", encoding="utf-8")
