"""Reading a model folder of format 1, whose folds are single networks with no calibration."""

from typing import Any

from bagflow.tasks import Task


def card(stored: dict[str, Any]) -> dict[str, Any]:
    task = {"kind": "classification", **stored.pop("classes")}
    known = stored["training_data"]
    sphere = {key: known.pop(key) for key in ("centre", "spread", "farthest")}
    decision = {"threshold": stored["decision"]["threshold"]}
    return stored | {"task": task, "decision": decision, "training_data": known | {"sphere": sphere}}


def fold(stored: dict[str, Any], task: Task) -> dict[str, Any]:
    settings, calibration = stored["settings"], task.uncalibrated()
    assert calibration
    del settings["negative"]
    if "clustering" in settings:
        settings["selection"] = "shared"
    threshold = 0.5 if len(task.classes) == 2 else None
    return stored | {"members": 1, "calibration": calibration.model_dump(), "threshold": threshold}


def state(stored: dict[str, Any], described: dict[str, Any]) -> dict[str, Any]:
    """Raise ValueError at signs of zeroed bytes. This format has no checksums."""
    trained = (value for name, value in stored.items() if name.endswith("weight"))
    if not (stored["deviation"].all() and all(weight.any() for weight in trained)):
        raise ValueError("some arrays are zero")
    if described["settings"].get("clustering") == "precomputed":  # the clusters were a last feature
        stored |= {name: stored[name][:, :-1].contiguous() for name in ("mean", "deviation")}
    return {f"0/{name}": value for name, value in stored.items() if name != "epoch"}
