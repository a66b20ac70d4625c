"""The cases that take long, or need more than `itvcore bench` may ask of a user.

Every public module here is found by its place alone. `itvcore._bench.cases` says what such a module
is; these may yield `Size` objects too. One that is named like a module there takes its place, to
add peers.
"""

import pkgutil

from itvcore._bench import cases

_OWN = [f"{__name__}.{name}" for _, name, _ in pkgutil.iter_modules(__path__) if name[0] != "_"]
MODULES = list({module.rpartition(".")[2]: module for module in cases.MODULES + _OWN}.values())
