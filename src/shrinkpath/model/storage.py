"""The model file, which docs/model-format.md specifies."""

import json
import math
import os
from hashlib import sha256
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkpath import __version__, families, tables
from shrinkpath.arrays import Floats
from shrinkpath.display import plain, shorten
from shrinkpath.errors import InputError, InputTypeError
from shrinkpath.families.baseline import Baseline
from shrinkpath.files import atomic_write
from shrinkpath.model.schema import Schema

if TYPE_CHECKING:
    from shrinkpath.model.fitted import Model

FORMAT = "shrinkpath-model"
VERSION = 1
MAX_FILE_BYTES = 2**30


def write_model(model: "Model", path: str | os.PathLike[str]) -> None:
    schema = model.schema
    content = {
        "format": FORMAT,
        "version": VERSION,
        "written_by": f"shrinkpath {__version__}",
        "family": schema.family.to_dict(),
        "labels": schema.labels,
        "lambda": model.lam,
        "l1_ratio": model.l1_ratio,
        "relax": model.relax,
        "kkt": model.kkt if math.isfinite(model.kkt) else None,
        "converged": model.converged,
        "needs_offset": bool(schema.needs_offset),
        "needs_exposure": bool(schema.needs_exposure),
        "column_roles": schema.column_roles,
        "log_target": schema.log_target,
        "intercepts": np.atleast_1d(model.intercept).tolist(),
        "coefficients": np.atleast_2d(model.coef).tolist(),
        "centers": schema.centers.tolist(),
        "spreads": schema.spreads.tolist(),
        "encoding": None if schema.encoding is None else schema.encoding.to_dict(),
        "baseline": None if model.baseline is None else model.baseline.to_dict(),
    }
    content["checksum"] = _checksum(content)
    lines = [f'  "{name}": {json.dumps(value, allow_nan=False)}' for name, value in content.items()]
    with atomic_write(path) as draft:
        draft.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def read_model(path: str | os.PathLike[str], family: families.BaseFamily | None) -> dict[str, Any]:
    """The arguments of the Model in a file. Nothing in the file is trusted."""
    try:
        return _model_arguments(_Fields(_verified_content(path)), family)
    except (InputError, InputTypeError) as error:
        fault = plain(error)
    except (OverflowError, RecursionError):
        fault = str(_damaged("a number is too large, or lists are nested too deeply"))
    raise InputError(f"Cannot load {os.fspath(path)!r}. {shorten(fault, 400)}")


def _checksum(content: dict[str, Any]) -> str:
    return sha256(json.dumps(content, separators=(",", ":"), allow_nan=False).encode()).hexdigest()


def _damaged(reason: str) -> InputError:
    return InputError(f"The file is damaged: {reason}. Restore it from a copy, or save the model again.")


def _verified_content(path: str | os.PathLike[str]) -> dict[str, Any]:
    if os.path.getsize(path) > MAX_FILE_BYTES:
        raise InputError(f"A model file is at most {MAX_FILE_BYTES >> 30} GiB. Check the file name.")
    try:
        with open(path, encoding="utf-8-sig") as file:
            content = json.load(file)
    except ValueError as error:
        raise InputError(f"It is damaged or not a model: it is not valid JSON ({error}).") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError("It is not a shrinkpath model. Give a file written by Model.save or shrinkpath fit.")
    version = content.get("version")
    if type(version) is not int or version < 1:
        raise _damaged("its version is not a positive whole number")
    if version > VERSION:
        raise InputError(
            f"It has the newer format version {version}, and shrinkpath {__version__} reads {VERSION}. "
            "Upgrade shrinkpath."
        )
    try:
        is_intact = content.pop("checksum", "") in (None, _checksum(content))
    except ValueError:
        raise _damaged("it holds a number that is not finite") from None
    if not is_intact:
        raise _damaged("its checksum does not match its content")
    del content["format"], content["version"]
    return content


class _Fields:
    """Hands out each field of a file once, if it has the right type."""

    def __init__(self, content: dict[str, Any]) -> None:
        self.unread = content

    def take(self, name: str, *types: type, optional: bool = False) -> Any:
        if name not in self.unread:
            raise _damaged(f"{name} is missing")
        value = self.unread.pop(name)
        if type(value) not in types and not (optional and value is None):
            raise _damaged(f"{name} has the wrong type")
        return value

    def number(self, name: str, most: float = math.inf, *, optional: bool = False) -> Any:
        value = self.take(name, int, float, optional=optional)
        if value is None:
            return None
        if not 0 <= (number := float(value)) <= most:
            raise _damaged(f"{name} is out of range")
        return number

    def vector(self, name: str, length: int | None = None) -> Floats:
        return _numbers(self.take(name, list), name, length)


def _numbers(values: Any, name: str, length: int | None = None) -> Floats:
    if type(values) is not list or not set(map(type, values)) <= {int, float}:
        raise _damaged(f"{name} must hold numbers")
    if length not in (None, len(values)):
        raise _damaged(f"{name} has {len(values)} values where {length} are needed")
    return np.array(values, dtype=float)


def _model_arguments(fields: _Fields, family: families.BaseFamily | None) -> dict[str, Any]:
    fields.take("written_by", str)
    schema = _schema(fields, families.from_dict(fields.take("family", dict), family))
    n_outputs = len(schema.labels or ()) if schema.family.multi_output else 1
    slopes = [_numbers(row, "coefficients", schema.n_features) for row in fields.take("coefficients", list)]
    if len(slopes) != n_outputs:
        raise _damaged(f"coefficients has {len(slopes)} rows where {n_outputs} are needed")
    kkt = fields.number("kkt", optional=True)
    arguments = {
        "schema": schema,
        "coef": slopes,
        "intercept": fields.vector("intercepts", n_outputs),
        "lam": fields.number("lambda"),
        "l1_ratio": fields.number("l1_ratio", 1),
        "relax": fields.number("relax", 1),
        "kkt": math.inf if kkt is None else kkt,
        "converged": fields.take("converged", bool),
        "baseline": _baseline(fields.take("baseline", dict, optional=True), schema),
    }
    if fields.unread:
        raise _damaged(f"it has the unknown field {next(iter(fields.unread))!r}")
    return arguments


def _schema(fields: _Fields, family: families.BaseFamily) -> Schema:
    centers = fields.vector("centers")
    schema = Schema(
        family=family,
        labels=_labels(fields.take("labels", list, optional=True), family),
        n_features=len(centers),
        encoding=_encoding(fields.take("encoding", dict, optional=True)),
        centers=centers,
        spreads=fields.vector("spreads", len(centers)),
        needs_offset=fields.take("needs_offset", bool),
        needs_exposure=fields.take("needs_exposure", bool),
        column_roles=fields.take("column_roles", dict),
        log_target=fields.number("log_target", optional=True),
    )
    if schema.encoding is not None and len(schema.feature_names) != schema.n_features:
        raise _damaged("encoding and centers have different numbers of features")
    if (schema.spreads < 0).any() or schema.log_target == 0:
        raise _damaged("spreads or log_target is out of range")
    if schema.needs_exposure and not family.log_link:
        raise _damaged(f"the {family.name} family cannot need an exposure")
    for names in schema.column_roles.values():
        if not names or any(type(name) is not str for name in (names if type(names) is list else [names])):
            raise _damaged("column_roles must hold column names")
    return schema


def _encoding(data: dict[str, Any] | None) -> "tables.Encoding | None":
    if data is None:
        return None
    try:
        json.dumps(data, ensure_ascii=False).encode()  # JSON can spell half a character, which no table holds
    except UnicodeEncodeError:
        raise _damaged("encoding holds text that is not Unicode") from None
    return tables.Encoding.from_dict(data)


def _labels(labels: list[Any] | None, family: families.BaseFamily) -> tuple[Any, ...] | None:
    if labels is None:
        if family.multi_output or family.task == "binary":
            raise _damaged(f"the {family.name} family needs labels")
        return None
    if any(type(label) not in (str, int, float, bool) for label in labels):
        raise _damaged("labels must be text, numbers or booleans")
    if not labels or len(set(labels)) < len(labels) or (family.task == "binary" and len(labels) != 2):
        raise _damaged("labels has repeats or the wrong length")
    return tuple(labels)


def _baseline(data: dict[str, Any] | None, schema: Schema) -> Baseline | None:
    if data is None:
        return None
    baseline = Baseline.from_dict(data)
    if schema.family.task != "survival" or baseline.labels != schema.labels:
        raise _damaged("baseline does not belong to this model")
    return baseline
