# SPDX-License-Identifier: MIT
"""Runs the unittest cases of a test program, and reports them as TAP."""

import signal
import sys
import time
import traceback
import unittest
from typing import Any, Callable, NoReturn, TypeVar

T = TypeVar("T")


def note(text: str) -> None:
    """Prints text as TAP diagnostics."""
    for line in text.splitlines():
        print(f"# {line}", flush=True)


def wait_for(condition: Callable[[], T], what: str, timeout: float = 60) -> T:
    """Returns the first true value of condition(), or fails the test."""
    deadline = time.monotonic() + timeout
    pause = 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 2, 0.2)
    return value


class Result(unittest.TestResult):
    """Prints a line for each outcome as it happens."""

    def __init__(self) -> None:
        super().__init__()
        self.count = 0

    def report(self, test: unittest.TestCase, ok: bool,
               directive: str = "") -> None:
        name = " ".join(test.id().replace("__main__.", "").split())
        name = name.replace("#", "_")
        self.count += 1
        print(f"{'ok' if ok else 'not ok'} {self.count} {name}{directive}",
              flush=True)

    def fail(self, test: unittest.TestCase, err: Any) -> None:
        note("".join(traceback.format_exception(*err)))
        self.report(test, False)

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.report(test, True)

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        super().addError(test, err)
        self.fail(test, err)

    def addFailure(self, test: unittest.TestCase, err: Any) -> None:
        super().addFailure(test, err)
        self.fail(test, err)

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase,
                   err: Any) -> None:
        super().addSubTest(test, subtest, err)
        if err is not None:
            self.fail(subtest, err)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self.report(test, True, f" # SKIP {' '.join(reason.split())}")

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.report(test, True, " # SKIP known to fail")

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        super().addUnexpectedSuccess(test)
        self.report(test, False)


def main() -> NoReturn:
    """Runs __main__'s tests: all, or those whose name holds an argument."""
    # On a timeout, unwind so that the traceback shows where the test stood.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    loader = unittest.TestLoader()
    loader.testNamePatterns = [f"*{word}*" for word in sys.argv[1:]] or None
    result = Result()
    print("TAP version 13", flush=True)
    loader.loadTestsFromModule(sys.modules["__main__"]).run(result)
    print(f"1..{result.count}", flush=True)
    sys.exit(0 if result.count and result.wasSuccessful() else 1)
