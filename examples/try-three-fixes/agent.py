"""Tries three fixes for a failing test, each in its own fork, and keeps the fork that passes."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from e2b import CommandExitException, Sandbox

FAULTY_LINE = "return ordered[middle]"
LIFETIME_SECONDS = 600


def propose_fixes(failure: str) -> list[str]:
    """Replace this with a call to a model, which would read the failure."""
    return [
        "return ordered[middle - 1]",
        "return (ordered[middle] + ordered[~middle]) / 2",
        "return (ordered[middle - 1] + ordered[middle]) / 2",
    ]


def failure_of_tests(sandbox: Sandbox) -> str | None:
    try:
        sandbox.commands.run("python3 -B -m unittest check_stats", cwd="/home/user/project")
    except CommandExitException as failed:
        return str(failed.stderr)
    return None


def passes_with(fork: Sandbox, fix: str) -> bool:
    source = fork.files.read("project/stats.py")
    fork.files.write("project/stats.py", source.replace(FAULTY_LINE, fix))
    return failure_of_tests(fork) is None


def fork_that_passes(original: Sandbox, fixes: list[str]) -> Sandbox | None:
    """Deletes the other forks."""
    results = original.fork(count=len(fixes), timeout=LIFETIME_SECONDS)
    forks = [each for each in results if not isinstance(each, Exception)]
    try:
        for each in results:
            if isinstance(each, Exception):  # It stands for a fork that did not start.
                raise each
        with ThreadPoolExecutor() as threads:
            outcomes = list(threads.map(passes_with, forks, fixes))
        for fix, passed in zip(fixes, outcomes, strict=True):
            print("passes:" if passed else "fails: ", fix)
        return forks.pop(outcomes.index(True)) if True in outcomes else None
    finally:
        for fork in forks:
            fork.kill()


def main() -> None:
    with Sandbox.create(timeout=LIFETIME_SECONDS) as original:
        for path in Path(__file__).with_name("project").glob("*.py"):
            original.files.write(f"project/{path.name}", path.read_bytes())
        if (failure := failure_of_tests(original)) is None:
            sys.exit("The tests pass already.")
        print("Before:", failure.splitlines()[-1])

        if (winner := fork_that_passes(original, propose_fixes(failure))) is None:
            sys.exit("No fix passed.")
        print(f"Kept for ten minutes. To look inside: sandlot shell {winner.sandbox_id}")


if __name__ == "__main__":
    main()
