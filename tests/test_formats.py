"""Saved files: the defaults that they leave out never move, and damage gets a clear message."""

import csv
import gzip
import json
import random
from contextlib import suppress
from dataclasses import MISSING, fields, make_dataclass
from pathlib import Path

import pytest
import torch

from asrlab import Context, Search
from asrlab.blocks import EncoderConfig
from asrlab.corpora import Characters
from asrlab.models import DecoderConfig, Recogniser, TransducerConfig, load, save
from asrlab.presets import HmmRecipe, LmRecipe, Recipe, Strategy, preset
from asrlab.settings import describe
from asrlab.studies.results import SHIPPED, read_results
from asrlab.training import Augmentation, Batching

PINNED = json.loads((Path(__file__).parent / "defaults.json").read_text())


@pytest.mark.parametrize(
    "kind",
    [
        Context,
        EncoderConfig,
        DecoderConfig,
        TransducerConfig,
        Search,
        Batching,
        Augmentation,
        Recipe,
        HmmRecipe,
        LmRecipe,
        Strategy,
    ],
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


JUNK = [
    None,
    True,
    -1,
    0,
    3,
    2.5,
    10**9,
    10**30,
    float("nan"),
    "",
    "x",
    [],
    [0],
    [1.5, 2],
    {},
    {"a": 1},
    [[]],
]


def damaged(saved, draw):
    """A copy with one value, at any depth, replaced by junk or dropped."""
    copy = holder = json.loads(json.dumps(saved))
    while True:
        key = draw.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (isinstance(holder[key], dict | list) and holder[key] and draw.random() < 0.9):
            break
        holder = holder[key]
    holder[key] = draw.choice(JUNK)
    if draw.random() < 0.1:
        del holder[key]
    return copy


@pytest.mark.parametrize("name", ["triggered", "transformer-transducer"])
def test_a_damaged_config_gives_a_model_that_works_or_a_message(name, tmp_path):
    small = preset(name).with_encoder(width=8, layers=1, channels=2)
    save(Recogniser(small.model_config(Characters((" ", "a")))), tmp_path)
    saved, draw = json.loads((tmp_path / "config.json").read_text()), random.Random(0)
    for turn in range(400):
        changed = saved | {"model": damaged(saved["model"], draw)} if turn % 8 else damaged(saved, draw)
        (tmp_path / "config.json").write_text(json.dumps(changed))
        with suppress(ValueError, OSError):
            load(tmp_path, "cpu").transcribe(torch.zeros(1600))


def test_damaged_results_give_a_report_or_a_message(tmp_path):
    name, draw = "conformer-macaron", random.Random(0)
    saved = json.loads(gzip.decompress((SHIPPED / f"{name}.json.gz").read_bytes()))
    rows = list(csv.reader((SHIPPED / f"{name}.csv").read_text(encoding="utf-8").splitlines()))
    for turn in range(200):
        details = damaged(saved, draw) if turn % 2 else saved
        (tmp_path / f"{name}.json.gz").write_bytes(gzip.compress(json.dumps(details).encode(), 1))
        with (tmp_path / "results.csv").open("w", encoding="utf-8", newline="") as file:
            table = rows if turn % 2 else damaged(rows, draw)
            csv.writer(file).writerows(row if isinstance(row, list) else [row] for row in table)
        try:
            results = read_results(tmp_path)
        except (ValueError, OSError) as error:
            assert str(tmp_path) in str(error)
        else:
            assert repr(results)
