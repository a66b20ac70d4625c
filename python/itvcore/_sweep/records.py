"""Cells and snapshots as a checkpoint's records hold them, to the last bit."""

from typing import Any

from itvcore._core.montecarlo import Summary
from itvcore._stored.estimates import upgrade_summary
from itvcore._sweep.cell import Cell
from itvcore._sweep.lines import Record
from itvcore._sweep.snapshot import Snapshot


def encode_float(number: float | None) -> str | None:
    return None if number is None else repr(number)


def decode_float(text: str | None) -> float | None:
    return None if text is None else float(text)


def encode_cell(cell: Cell) -> list[Any]:
    return list((cell._asdict() | {"fill": repr(cell.fill)}).values())


def decode_cell(values: list[Any]) -> Cell:
    loss, n_classes, probs, scores, allowed, fill, *others = values
    return Cell(
        *(str(loss), int(n_classes), str(probs), str(scores), str(allowed), float(fill)),
        *(None if text is None else str(text) for text in others),
    )


def encode_snapshot(number: int, snapshot: Snapshot, previous: Snapshot | None) -> Record:
    """`previous` is the cell's last snapshot before this one in the file, if that is known."""
    is_comparable = previous and previous.numerics_version == snapshot.numerics_version
    return {
        "type": "result",
        "cell": number,
        "numerics_version": snapshot.numerics_version,
        "block_size": snapshot.block_size,
        "stopped_after": snapshot.stopped_after,
        "target_stderr": encode_float(snapshot.target_stderr),
        "start": snapshot.start,
        **_encode_summary(
            snapshot.summary, previous.summary if previous and is_comparable else None
        ),
    }


def decode_snapshot(record: Record, previous: Snapshot | None) -> Snapshot:
    return Snapshot(
        _decode_summary(record, previous.summary if previous else None),
        int(record["numerics_version"]),
        int(record["block_size"]),
        record["stopped_after"],
        decode_float(record.get("target_stderr")),
        int(record.get("start", 0)),
    )


def _encode_summary(summary: Summary, previous: Summary | None) -> Record:
    return summary.to_state()


def _decode_summary(record: Record, previous: Summary | None) -> Summary:
    if "version" in record:
        return Summary.from_state(record)
    state = previous.to_state() if previous else {}
    record = {"worst": state.get("worst"), **record}
    if record.get("judged"):
        record["judged"] = {"worst": (state.get("judged") or {}).get("worst"), **record["judged"]}
    return upgrade_summary(record, dict.fromkeys(("probs", "scores", "allowed"), "Sampler"))
