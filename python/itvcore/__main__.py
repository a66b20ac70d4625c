"""`python -m itvcore`."""

import sys

from itvcore._cli import main

if __name__ == "__main__":
    sys.exit(main())
