"""`./dev soak`"""

import argparse
import random
import signal
import sys

from support.server import Server

from soak.history import Violation
from soak.run import CONFIG, Soak


def main():
    parser = argparse.ArgumentParser(
        prog="./dev soak", description="Runs clients and faults until both figures are reached."
    )
    parser.add_argument("--minutes", type=float, default=30, help="at least this long (30)")
    parser.add_argument("--faults", type=int, default=200, help="at least this many (200)")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="(random)")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Seed {options.seed}", file=sys.stderr)

    with Server(CONFIG) as server:
        soak = Soak(server, options.seed, patient=True)

        def progress():
            if len(soak.rounds) % 25 == 0:
                print(soak.summary().partition("\n")[0], file=sys.stderr)

        try:
            soak.run(options.faults, options.minutes, progress)
        except Violation as violation:
            print(soak.summary(), violation, sep="\n", flush=True)
            return 1
    print(soak.summary(), "Nothing was lost, stuck or orphaned.", sep="\n")
    return 0


sys.exit(main())
