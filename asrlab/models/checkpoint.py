"""A saved model is a folder with `config.json` and the safetensors file that it names."""

import hashlib
import json
import os
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError

from asrlab.audio.signatures import SIGNATURE_BYTES
from asrlab.blocks import EncoderConfig
from asrlab.blocks.linear import Int8Linear
from asrlab.files import naming, read_json, write_atomically
from asrlab.masks import Context, Window
from asrlab.models.config import ModelConfig
from asrlab.models.heads import DecoderConfig, HmmConfig, TransducerConfig
from asrlab.models.lm_files import SHIPPED_LMS, load_lm, packed
from asrlab.models.recogniser import Recogniser
from asrlab.models.searches import Search

FORMAT = "asrlab-model"
VERSION = 1
_TRAINED_ON = "trained_on"  # among the weights
_WEIGHTS = re.compile(r"weights-[0-9a-f]{12}\.safetensors")
_LM = re.compile(r"lm-[0-9a-f]{12}\.npz")


def save(model: Recogniser, folder: str | os.PathLike[str], half: bool = False) -> None:
    """Write `model` into `folder`, in float16 if `half`, replacing any model saved there.

    The weights are named by their hash and the config is written last, so at every moment the
    folder holds one whole model.
    """
    if any(isinstance(part, Int8Linear) for part in model.modules()):
        raise ValueError("an int8 model cannot be saved; save the original, and load that with int8=True")
    folder = Path(folder)
    replaced, search = _files_of(folder), model.config.search
    folder.mkdir(parents=True, exist_ok=True)
    weights = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    weights = {
        name: value.half() if half and value.is_floating_point() else value for name, value in weights.items()
    }
    if model.trained_on is not None:
        weights[_TRAINED_ON] = torch.tensor(model.trained_on)
    content = safetensors.torch.save(weights)
    files = {(name := _name_for(content)): content}
    if search.lm is not None and search.lm not in SHIPPED_LMS:  # it goes along, so that the folder can move
        lm = load_lm(search.lm)
        search = replace(search, lm=f"lm-{lm.fingerprint}.npz")
        files[str(search.lm)] = packed(lm)
    described = asdict(replace(model.config, search=search))
    config = {"format": FORMAT, "version": VERSION, "weights": name, "model": described}
    text = json.dumps(config | {"card": model.card}, indent=2, ensure_ascii=False) + "\n"
    for file, content in (files | {"config.json": text.encode()}).items():
        write_atomically(folder / file, content)
    for file in replaced - set(files):
        (folder / file).unlink(missing_ok=True)


def read_checkpoint(folder: Path) -> Recogniser:
    saved = _read_config(folder)
    with naming(folder / saved["weights"]):
        content = (folder / saved["weights"]).read_bytes()
    if _name_for(content) != saved["weights"]:
        raise ValueError(
            f"{folder / saved['weights']}: the file is damaged; its hash does not match its name"
        )
    try:
        fields = saved["model"]
        parts = {"encoder": EncoderConfig(**fields["encoder"]), "context": read_window(fields["context"])}
        values = {
            "decoder": DecoderConfig,
            "transducer": TransducerConfig,
            "hmm": HmmConfig,
            "search": Search,
        }
        parts |= {name: kind(**fields[name]) for name, kind in values.items() if fields.get(name)}
        tokens = {name: tuple(fields[name]) for name in ("symbols", "merges")}
        tokens["families"] = tuple(fields.get("families", ()))
        model = Recogniser.empty(ModelConfig(**fields | parts | tokens))
        weights = safetensors.torch.load(content)
        if _TRAINED_ON in weights:
            model.trained_on = weights.pop(_TRAINED_ON).view(-1, SIGNATURE_BYTES).numpy()
        model.load_state_dict(
            {name: w.float() if w.is_floating_point() else w for name, w in weights.items()}, assign=True
        )
        if model.hmm and not 0 <= model.hmm.tying.min() <= model.hmm.tying.max() < model.hmm.config.states:
            raise ValueError("its tying names states that it lacks")
        model.card = dict(saved["card"])
    except (
        KeyError,
        TypeError,
        ValueError,
        RuntimeError,
        AttributeError,
        ArithmeticError,
        SafetensorError,
    ) as error:
        cause = " ".join(repr(error).split())[:200]
        raise ValueError(f"{folder / 'config.json'}: it does not describe these weights: {cause}") from None
    search = model.config.search
    if search.lm is not None and search.lm not in SHIPPED_LMS:
        if not _LM.fullmatch(str(search.lm)):
            raise ValueError(f"{folder / 'config.json'}: 'lm' must name a file like lm-0123456789ab.npz")
        model.config = replace(model.config, search=replace(search, lm=load_lm(folder / str(search.lm))))
    return model


def read_window(saved: Any) -> Window:
    return Context(**saved) if isinstance(saved, dict) else tuple(Context(**each) for each in saved)


def _files_of(folder: Path) -> set[str]:
    """Those of the model saved in `folder`, if any. Another program's config there is an error."""
    if not (folder / "config.json").exists():
        return set()
    saved = _read_config(folder)
    return {saved["weights"], *_LM.findall(json.dumps(saved.get("model")))}


def _name_for(weights: bytes) -> str:
    return f"weights-{hashlib.sha256(weights).hexdigest()[:12]}.safetensors"


def _read_config(folder: Path) -> dict[str, Any]:
    path = folder / "config.json"
    saved = read_json(path)
    if saved.get("format") != FORMAT:
        raise ValueError(f"{path}: not an asrlab model's config")
    if saved.get("version") != VERSION:
        raise ValueError(
            f"{path}: format version {saved.get('version')!r}, but this asrlab reads {VERSION}; upgrade it"
        )
    if not _WEIGHTS.fullmatch(str(saved.get("weights"))):
        raise ValueError(f"{path}: 'weights' must name a file like weights-0123456789ab.safetensors")
    return saved
