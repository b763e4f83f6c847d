"""Runs a block of SQL from the manual, and prints the rows of its last statement."""

import sys
from pathlib import Path

from support import connect

if __name__ == "__main__":
    for row in connect().execute(Path(sys.argv[1]).read_text()).fetchall():
        print(*row)
