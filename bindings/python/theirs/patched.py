"""A plug-in for pytest that runs other libraries' tests under ``tilework.patch()``.

It fails the run unless nine calls in ten are served. ``differences.txt`` lists the tests that
depend on LAPACK's own rounding or signs, which may fail.
"""

from pathlib import Path

import pytest

import tilework

LEAST_SERVED = 0.9

tilework.patch()


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    lines = Path(__file__).with_name("differences.txt").read_text().splitlines()
    reasons = dict(line.split(maxsplit=1) for line in lines if line and line[0] != "#")
    for item in items:
        name = f"{item.path.stem}::{item.nodeid.partition('::')[2].partition('[')[0]}"
        if name in reasons:
            item.add_marker(pytest.mark.xfail(reason=reasons[name], strict=False))


def share_served() -> float:
    made = tilework.calls().values()
    served = sum(it["served"] for it in made)
    return served / max(1, served + sum(it["handed_back"] for it in made))


def pytest_sessionfinish(session: pytest.Session) -> None:
    if share_served() < LEAST_SERVED:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter: pytest.TerminalReporter) -> None:
    for name, made in tilework.calls().items():
        terminalreporter.write_line(f"{name}: {made['served']} served; {made['reasons']}")
    terminalreporter.write_line(f"served: {share_served():.1%}, of at least {LEAST_SERVED:.0%}")
