"""Optional dependencies."""

import importlib.util

from avbio.core.errors import InstallationError


def require_extra(extra: str, *modules: str) -> None:
    if missing := [name for name in modules if importlib.util.find_spec(name) is None]:
        raise InstallationError(
            f'this needs {missing[0]}. In avbio\'s checkout, run: pip install ".[{extra}]"'
        )
