"""One module for each command, with `HELP`, `add_arguments(parser)` and `run(options) -> status`.

All are imported for every command, so each leaves heavy imports to its `run`. Warnings are
printed as notes, or under the word in the module's `WARNING`.
"""
