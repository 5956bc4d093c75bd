"""`python -m opwright` is the `opwright` command."""

from ._cli import main

raise SystemExit(main())
