"""What the user sees, in place of a traceback, when a command cannot finish."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from abm.cli.terminal import tell
from abm.errors import InputError


@contextmanager
def clear_failures() -> Iterator[None]:
    """Exit with 2 for bad input, 1 for a failure of the machine and 130 for Ctrl-C."""
    try:
        yield
    except InputError as error:
        _stop(error, f"Error: {error}", 2)
    except BrokenPipeError:
        raise  # as after `| head`: Typer leaves quietly
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        _stop(error, f"Error: {place}{error.strerror}." if error.strerror else f"Error: {error}", 1)
    except MemoryError as error:
        _stop(error, "Error: out of memory. Use fewer --workers, or fewer keywords, ads or epochs.", 1)
    except KeyboardInterrupt as error:
        _stop(error, "Interrupted.", 130)


def _stop(error: BaseException, message: str, status: int) -> NoReturn:
    tell(" ".join([message, *getattr(error, "__notes__", [])]))
    raise SystemExit(status)
