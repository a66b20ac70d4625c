"""What is measured. Every public module here is found by its place alone.

It defines ``cases(quick: bool)``, which yields `Case` and `Size` objects, with little work if
`quick`. That function is called often and in several processes, so it only describes: data are
made, and peers imported, inside `Contender.setup` and `Size.measure`. The first line of the
module's docstring is the heading of its part of the report.
"""
