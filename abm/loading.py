"""Finding what a scenario names: a built-in, or a user's own `module:name`."""

import importlib
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from abm.errors import InputError, suggestion


def import_named(reference: str) -> Any:
    """The object behind `module:name`, or `path/to/file.py:name`. The working folder is searched too."""
    location, _, name = reference.rpartition(":")
    folder, module_name = (
        (Path(location).parent, Path(location).stem) if location.endswith(".py") else (Path(), location)
    )
    entry = str(folder.resolve())
    sys.path.insert(0, entry)
    try:
        importlib.invalidate_caches()
        module = importlib.import_module(module_name)
    except (ImportError, SyntaxError, ValueError, TypeError) as error:
        raise InputError(
            f"{reference!r} cannot be loaded: {error}. Put the module beside the scenario or in the "
            "working folder, or install it."
        ) from error
    finally:
        with suppress(ValueError):
            sys.path.remove(entry)
    if not hasattr(module, name):
        public = [known for known in vars(module) if not known.startswith("_")]
        raise InputError(f"{module_name!r} has no {name!r}. {suggestion(name, public)}")
    return getattr(module, name)


def find_class[T](key: str, name: str, built_in: Mapping[str, type[T]], base: type[T]) -> type[T]:
    """The subclass of `base` that the scenario's `key` names."""
    if name in built_in:
        return built_in[name]
    if ":" not in name:
        raise InputError(
            f"{key}: {name!r} is unknown. {suggestion(name, built_in)} Your own is named module:Class."
        )
    found = import_named(name)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{key}: {name!r} must be a subclass of abm.{base.__name__}.")
    return found
