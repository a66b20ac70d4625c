import runpy
from pathlib import Path


def test_nll_learns_digits_from_their_sums(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "digit_sums.py"))
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    accuracy = {loss: float(share.rstrip("%")) for loss, share, _ in rows}
    assert accuracy["nll"] > max(93, accuracy["libra"])
