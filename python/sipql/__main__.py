"""The `sipql` command, also as `python -m sipql`."""

import signal
import sys

from sipql._sipql import run_command


def main() -> int:
    # Python's handler would only take note of Ctrl-C, until the command has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return run_command(["sipql", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
