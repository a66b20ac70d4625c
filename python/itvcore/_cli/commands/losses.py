"""`itvcore losses`."""

import argparse
import math

from itvcore._cli.options import add_flags
from itvcore._losses.info import FINITE_FILL, loss_info
from itvcore._losses.parsing import LOSSES, REGISTRY
from itvcore._output.json import dumps
from itvcore._output.outline import Table, facts, to_text

HELP = "List the losses, with what theory says about masking a model trained with each."

_WORDS = {True: "yes", False: "no", None: "unknown"}
_FIELDS = ("preserves", "stays_optimal", "keeps_accuracy", "differentiable")
_QUESTIONS = {
    "preserves": "masking never raises the relative error",
    "stays optimal": "a perfect model stays perfect under every mask",
    "keeps accuracy": "a perfect model has the best accuracy under every mask",
    "gradient": "loss_and_grad can train with it",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("loss", nargs="*", help="describe these losses instead of listing all")
    add_flags(parser, "--fill", "--json")


def run(options: argparse.Namespace) -> int:
    infos = [loss_info(loss, options.fill) for loss in options.loss or LOSSES]
    if options.json:
        print(dumps([info.to_dict() for info in infos]))
    elif options.loss:
        for info in infos:
            print(info, end="\n\n")
            for p in REGISTRY[info.name.partition("(")[0]].parameters if info.parameters else ():
                print(f"{p.name} is {p.range}; the default is {p.default:g}.\n")
    else:
        rows = [(x.name, *(_WORDS[getattr(x, field)] for field in _FIELDS)) for x in infos]
        table = Table(("loss", *_QUESTIONS), rows, n_left=5)
        hint = "Name a loss to see its formula and the ranges of its parameters."
        print(to_text([table, facts(_QUESTIONS), FINITE_FILL * math.isfinite(options.fill), hint]))
    return 0
