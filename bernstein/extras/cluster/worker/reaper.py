"""Jobs outlive whoever started them. A worker's must not, since they will be run again elsewhere.

The worker holds this program's standard input open. However the worker ends, that closes, and its jobs die.
"""

import os
import sys
from pathlib import Path

from bernstein.process.jobs import Jobs

if __name__ == "__main__":
    sys.stdin.buffer.read()
    Jobs(Path(sys.argv[1]), os.environ).kill_all()
