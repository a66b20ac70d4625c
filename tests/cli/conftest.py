import json

import pytest

from itvcore._cli import main


@pytest.fixture
def figures(capsys):
    def run(*arguments):
        assert main(["audit", *arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def refusal(capsys):
    def run(*arguments):
        assert main(["audit", *arguments]) == 2
        out, err = capsys.readouterr()
        assert (out, err.count("\n")) == ("", 1)
        return err

    return run
