"""What is measured.

A module of cases defines ``cases(quick: bool)``, which yields `Case` objects, with little work if
`quick`. That function is called often and in several processes, so it only describes: data are
made, and peers imported, inside `Contender.setup`. The first line of the module's docstring is the
heading of its part of the report.
"""

_AREAS = "montecarlo", "masking", "sampling", "losses", "learning", "fits"
MODULES = [f"{__name__}.{name}" for name in _AREAS]
