"""The names that the examples in docstrings share. They are made by the code that docs/api.md gives users."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pytest

import dynrisk as dr


@pytest.fixture(scope="session", autouse=True)
def example_names(doctest_namespace: dict[str, Any]) -> None:
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text()
    block = re.findall(r"```python\n(.*?)```", page.partition("## The examples in docstrings")[2], re.DOTALL)[0]
    exec(block, {"dr": dr}, doctest_namespace)
    doctest_namespace.update(dr=dr, np=np)
