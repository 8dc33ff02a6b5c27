import sys

from cefi.cli import main

sys.exit(main())
