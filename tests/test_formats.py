"""Saved configs and the keys of runs leave out what is at its default, so defaults must never move."""

import json
from dataclasses import MISSING, fields, make_dataclass
from pathlib import Path

import pytest

from asrlab import Context, Search
from asrlab.blocks import EncoderConfig
from asrlab.models import DecoderConfig, TransducerConfig
from asrlab.presets import Recipe
from asrlab.settings import describe
from asrlab.training import Augmentation, Batching

PINNED = json.loads((Path(__file__).parent / "defaults.json").read_text())


@pytest.mark.parametrize(
    "kind", [Context, EncoderConfig, DecoderConfig, TransducerConfig, Search, Batching, Augmentation, Recipe]
)
def test_defaults_stay(kind):
    """Change a preset instead. A new field's default must do what the code did before; add it to the file."""
    defaults = {field.name: field.default for field in fields(kind) if field.default is not MISSING}
    assert json.loads(json.dumps(defaults, default=vars)) == PINNED[kind.__name__]


def test_a_description_changes_with_a_value_and_not_with_a_new_field():
    later = make_dataclass("Later", [("new", int, 7)], bases=(Recipe,), frozen=True)
    assert describe(later(steps=5)) == describe(Recipe(steps=5)) != describe(later(steps=5, new=8))
    assert json.dumps(describe(EncoderConfig(expansion=3.0))) == json.dumps(
        describe(EncoderConfig(expansion=3))
    )
    assert describe(Batching(contexts=(Context(), Context(2)))) == {"contexts": [{}, {"chunk": 2}]}
