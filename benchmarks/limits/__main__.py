import argparse
import sys

from benchmarks.databases import DATABASES
from benchmarks.limits.inputs import QUICK, SLOW
from benchmarks.limits.trying import holds, try_sizes


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.limits")
    parser.add_argument("--store", choices=DATABASES, default="sqlite")
    parser.add_argument("--quick", action="store_true", help="leave out the slow ones")
    given = parser.parse_args()
    names, failed = (f"store_{number}" for number in range(1000)), False
    with DATABASES[given.store]() as database:
        print("| Limit | Size | At it | One past | Far past |\n| --- | --: | --- | --- | --- |")
        for name, limit in (QUICK if given.quick else QUICK | SLOW).items():
            tries = try_sizes(limit, lambda: database.store_url(next(names)))
            cells = (
                f"{'refused' if t.refusal else 'taken'}, {t.seconds:.2f} s, {t.megabytes:.0f} MB"
                for t in tries
            )
            print(f"| {name} | {limit.size:,} | {' | '.join(cells)} |", flush=True)
            failed |= not holds(limit, tries)
    return failed


if __name__ == "__main__":
    sys.exit(main())
