# SPDX-License-Identifier: MIT
"""Reads the TAP of cmocka, kselftest_harness.h, ktap.py and scripts."""

import re
from typing import NamedTuple

PASS, FAIL, SKIP = "pass", "fail", "skip"

RESULT = re.compile(r"(not )?ok(?= |$)(?: +\d+\b)?(?: +-)?(.*)")
SKIPPED = re.compile(r"(?:^| )# *SKIP\b(.*)", re.IGNORECASE)
PLAN = re.compile(r"1\.\.(\d+)( .*)?")


class Case(NamedTuple):
    name: str
    outcome: str
    reason: str = ""


def read_result(failed: bool, text: str) -> Case:
    skip = SKIPPED.search(text)
    if not skip:
        return Case(text.strip(), FAIL if failed else PASS)
    # cmocka calls a skip "not ok", and gives the name in place of a reason.
    name, reason = text[:skip.start()].strip(), skip[1].strip()
    return Case(name or reason, FAIL if failed and name else SKIP, reason)


def parse(output: str, status: int) -> list[Case]:
    """A program's cases, and a failed one more if it did not end properly."""
    cases = []
    planned = None
    for line in output.splitlines():
        if result := RESULT.fullmatch(line):
            cases.append(read_result(bool(result[1]), result[2]))
        elif plan := PLAN.fullmatch(line):
            if skip := SKIPPED.search(plan[2] or ""):
                cases.append(Case("all", SKIP, skip[1].strip()))
            # cmocka prints a plan for each group.
            planned = (planned or 0) + (1 if skip else int(plan[1]))
        elif line.startswith("Bail out!"):
            return cases + [Case("(program)", FAIL, line)]

    outcomes = {case.outcome for case in cases}
    explained = FAIL in outcomes or (status == 4 and outcomes == {SKIP})
    if status < 0:
        fault = f"was ended by signal {-status}"
    elif status and not explained:
        fault = f"exited with status {status}"
    elif not cases:
        fault = "ran no test"
    elif planned != len(cases):
        fault = f"planned {planned or 'no'} tests, and ran {len(cases)}"
    else:
        return cases
    return cases + [Case("(program)", FAIL, fault)]
