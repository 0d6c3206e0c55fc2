import os
import shutil

import pytest


def require(present, what):
    """Skip a test that lacks an outside program. In CI, which installs them all, that is a failure."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def require_program(name):
    path = shutil.which(name)
    require(path, name)
    return path
