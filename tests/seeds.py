"""The command line of a check of generated programs."""

import argparse
import faulthandler
import traceback
from collections import Counter

from nadya.deep_stack import call_on_deep_stack


def main(check, description, text_of):
    """`check` takes a seed and a number of targets, and gives counts."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("count", type=int)
    parser.add_argument("--first", type=int, default=0, help="seed")
    parser.add_argument("--targets", type=int, default=3, help="for each program")
    parser.add_argument("--show", action="store_true", help="print each program")
    options, counts = parser.parse_args(), Counter()
    faulthandler.enable()
    for seed in range(options.first, options.first + options.count):
        print(text_of(seed) if options.show else seed, end="\r", flush=True)
        try:
            counts += call_on_deep_stack(lambda seed=seed: check(seed, options.targets))
        except Exception:
            counts["FAULTS"] += 1
            print(f"seed {seed}: {traceback.format_exc(limit=-3)}")
    for name, count in sorted(counts.items()):
        print(f"{count:7} {name}")
    raise SystemExit(bool(counts["FAULTS"]))
