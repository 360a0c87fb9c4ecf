"""A saved model is a folder with `config.json` and the safetensors file that it names."""

import hashlib
import json
import os
import re
from dataclasses import asdict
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
from asrlab.models.heads import DecoderConfig, TransducerConfig
from asrlab.models.recogniser import Recogniser
from asrlab.models.searches import Search

FORMAT = "asrlab-model"
VERSION = 1
_TRAINED_ON = "trained_on"  # among the weights
_WEIGHTS = re.compile(r"weights-[0-9a-f]{12}\.safetensors")


def save(model: Recogniser, folder: str | os.PathLike[str], half: bool = False) -> None:
    """Write `model` into `folder`, in float16 if `half`, replacing any model saved there.

    The weights are named by their hash and the config is written last, so at every moment the
    folder holds one whole model.
    """
    if any(isinstance(part, Int8Linear) for part in model.modules()):
        raise ValueError("an int8 model cannot be saved; save the original, and load that with int8=True")
    folder = Path(folder)
    replaced = _weights_file(folder)
    folder.mkdir(parents=True, exist_ok=True)
    weights = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    weights = {name: value.half() if half else value for name, value in weights.items()}
    if model.trained_on is not None:
        weights[_TRAINED_ON] = torch.tensor(model.trained_on)
    content = safetensors.torch.save(weights)
    path = folder / _name_for(content)
    config = {"format": FORMAT, "version": VERSION, "weights": path.name, "model": asdict(model.config)}
    text = json.dumps(config | {"card": model.card}, indent=2, ensure_ascii=False) + "\n"
    write_atomically(path, content)
    write_atomically(folder / "config.json", text.encode())
    if replaced not in (None, path):
        replaced.unlink(missing_ok=True)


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
        values = {"decoder": DecoderConfig, "transducer": TransducerConfig, "search": Search}
        parts |= {name: kind(**fields[name]) for name, kind in values.items() if fields.get(name)}
        tokens = {name: tuple(fields[name]) for name in ("symbols", "merges")}
        model = Recogniser.empty(ModelConfig(**fields | parts | tokens))
        weights = safetensors.torch.load(content)
        if _TRAINED_ON in weights:
            model.trained_on = weights.pop(_TRAINED_ON).view(-1, SIGNATURE_BYTES).numpy()
        model.load_state_dict({name: value.float() for name, value in weights.items()}, assign=True)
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
    return model


def read_window(saved: Any) -> Window:
    return Context(**saved) if isinstance(saved, dict) else tuple(Context(**each) for each in saved)


def _weights_file(folder: Path) -> Path | None:
    """The weights of the model saved in `folder`, if any. Another program's config there is an error."""
    return folder / _read_config(folder)["weights"] if (folder / "config.json").exists() else None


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
