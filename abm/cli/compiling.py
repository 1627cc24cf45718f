"""A word on stderr when a first run stops to compile. Importing this loads Numba."""

from contextlib import AbstractContextManager
from typing import cast

from numba.core import event

from abm.cli.terminal import tell


class _Notice(event.Listener):  # type: ignore[misc]
    told = False

    def on_start(self, _: object) -> None:
        if not self.told:
            self.told = True
            tell("Compiling with Numba. This happens once; later runs start at once.")

    def on_end(self, _: object) -> None:
        """Numba requires it."""


def compile_notice() -> AbstractContextManager[None]:
    return cast(AbstractContextManager[None], event.install_listener("numba:compile", _Notice()))
