"""Adding peers to a case of `itvcore bench`."""

import dataclasses

from itvcore._bench.case import Case, Contender


def with_peers(case: Case, *peers: Contender) -> Case:
    return dataclasses.replace(case, contenders=[*case.contenders, *peers])
