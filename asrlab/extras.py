"""Packages that only one feature needs, and that an installation may lack."""

from importlib import import_module
from typing import Any


def import_extra(module: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        package = module.split(".")[0].replace("_", "-")
        raise OSError(f"{purpose} needs {package}; install it with: pip install {package}") from None
