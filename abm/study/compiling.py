"""A word when a first run stops to compile."""

from collections.abc import Callable

from numba.core import event


class CompileNotice(event.Listener):  # type: ignore[misc]
    EVENT = "numba:compile"

    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell, self._told = tell, False

    def on_start(self, _: object) -> None:
        if not self._told:
            self._told = True
            self._tell("Compiling with Numba. Later runs skip this.")

    def on_end(self, _: object) -> None:
        """Numba requires it."""
