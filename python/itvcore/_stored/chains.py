"""Upgrades pickled chains. Format 1 doesn't say from which tagging scheme a chain was made."""

UPGRADES = {("Chain", 1): lambda state: state | {"scheme": None, "unused": []}}
