import sys

from unlearnbench.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
