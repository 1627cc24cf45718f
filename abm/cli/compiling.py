"""Saying on stderr that Numba is compiling. Importing this loads Numba."""

from contextlib import AbstractContextManager
from typing import cast

from numba.core import event

from abm.cli.terminal import tell
from abm.study.compiling import CompileNotice


def compile_notice() -> AbstractContextManager[None]:
    return cast(AbstractContextManager[None], event.install_listener(CompileNotice.EVENT, CompileNotice(tell)))
