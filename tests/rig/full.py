"""A pytest plugin, for `-p tests.rig.full`: tests marked `full` run only with TESTS_FULL=1."""

import os

import pytest

IS_ON = os.environ.get("TESTS_FULL") == "1"


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "full: is slow, and runs only with TESTS_FULL=1")


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not IS_ON:
        config.hook.pytest_deselected(items=[it for it in items if it.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]
