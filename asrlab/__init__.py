"""A course and lab bench for Transformer and streaming speech recognition."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from asrlab.ablation import ablate
    from asrlab.audio import load_audio
    from asrlab.corpora import load_corpus
    from asrlab.masks import Context
    from asrlab.metrics import error_rate
    from asrlab.models import Search, evaluate, load, load_lm, pseudo_label, save_lm, tune
    from asrlab.presets import fine_tune, train, train_lm

__all__ = [
    "Context",
    "Search",
    "ablate",
    "error_rate",
    "evaluate",
    "fine_tune",
    "load",
    "load_audio",
    "load_corpus",
    "load_lm",
    "pseudo_label",
    "save_lm",
    "train",
    "train_lm",
    "tune",
]

# Resolved on first use, so that `asrlab --help` and `import asrlab.losses` load only what they need.
_HOMES = {
    "Context": "masks",
    "Search": "models",
    "ablate": "ablation",
    "error_rate": "metrics",
    "evaluate": "models",
    "fine_tune": "presets",
    "load": "models",
    "load_audio": "audio",
    "load_corpus": "corpora",
    "load_lm": "models",
    "pseudo_label": "models",
    "save_lm": "models",
    "train": "presets",
    "train_lm": "presets",
    "tune": "models",
}
_PARTS = (
    "tables", "masks", "stages", "audio", "losses", "blocks", "search",
    "corpora", "metrics", "graphs", "models", "training", "presets", "meeting", "studies", "views",
)  # fmt: skip


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"asrlab.{_HOMES[name]}"), name)
    if name in _PARTS:
        return import_module(f"asrlab.{name}")
    raise AttributeError(f"module 'asrlab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_PARTS]
