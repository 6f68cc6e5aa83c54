"""The `rotvote` command."""

import signal
import sys

from ._core import command


def main() -> int:
    # Python would hold back Ctrl-C until the command had ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return command(["rotvote", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
