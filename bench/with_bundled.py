"""Run a script with the bundled experts as the default.

python bench/with_bundled.py SCRIPT [ARGUMENT...]
"""

import os
import runpy
import sys

from avbio.identity import expert

if __name__ == "__main__":
    expert.DEFAULT_EXPERTS = "bundled"
    del sys.argv[0]
    sys.path[0] = os.path.dirname(sys.argv[0])
    runpy.run_path(sys.argv[0], run_name="__main__")
