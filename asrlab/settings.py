"""Configs are frozen dataclasses: checking one against its type hints, and describing it."""

import math
from collections.abc import Container
from dataclasses import MISSING, fields, is_dataclass
from numbers import Real
from typing import Any, Literal, get_args, get_origin, get_type_hints

_MOST = {
    "layers": 1000,
    "scout": 1000,
    "summariser": 1000,
    "encoder_layers": 1000,
    "length": 10_000,
    "attention_2d": 100,
    "branches": 6,
    "speakers": 6,
    "beam": 100_000,
}  # or building or searching would hang


def check_fields(config: Any, may_be_zero: Container[str] = ()) -> None:
    """In a frozen dataclass, choices must be among those listed and counts positive. Lists become tuples."""
    for name, kind in get_type_hints(type(config)).items():
        value, least = getattr(config, name), 0 if name in may_be_zero else 1
        is_count = kind is int or (kind == int | None and value is not None)
        if get_origin(kind) is tuple:
            object.__setattr__(config, name, tuple(value))
            if kind == tuple[str, ...] and not all(isinstance(one, str) for one in value):
                raise ValueError(f"{name} must be a list of texts, not {value!r}")
        elif get_origin(kind) is Literal and value not in get_args(kind):
            raise ValueError(f"{name} is one of {', '.join(get_args(kind))}, not {value!r}")
        elif is_count and (not isinstance(value, int) or value < least):
            raise ValueError(f"{name} must be a whole number, {least} or more, not {value!r}")
        elif is_count and value > (most := _MOST.get(name, 2**31)):
            raise ValueError(f"{name} is limited to {most:,}, not {value:,}")
        elif kind is float and not (isinstance(value, Real) and not math.isnan(value)):
            raise ValueError(f"{name} must be a number, not {value!r}")


def describe(value: Any) -> Any:
    """A config as JSON values, without the fields at their defaults, so that a new field changes nothing.

    The defaults are thereby part of the formats that store this; tests/test_formats.py pins them.
    """
    if isinstance(value, tuple | list):
        return [describe(each) for each in value]
    if not is_dataclass(value):
        if isinstance(value, Real) and not isinstance(value, int):  # 3.0 is 3, and NumPy's floats are floats
            return int(float(value)) if float(value).is_integer() else float(value)
        return value
    described = {}
    for field in fields(value):
        default = field.default if field.default_factory is MISSING else field.default_factory()
        if getattr(value, field.name) != default:
            described[field.name] = describe(getattr(value, field.name))
    return described
