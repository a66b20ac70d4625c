"""One module for each group of claims, with `CLAIMS`, a sequence of `Claim`, and `ORDER`.

`verify` finds every module here, and lists the groups by rising `ORDER`.
"""
