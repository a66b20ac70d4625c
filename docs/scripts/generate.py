"""Writes the reference pages that come from the code: `python docs/scripts/generate.py`.

They are committed, so that they can be read in the repository, and a test keeps them current.
"""

import argparse
import inspect
import pkgutil
import re
from pathlib import Path

import itvcore as itv
from itvcore._cli import _parser
from itvcore._losses.parsing import REGISTRY

REFERENCE = Path(__file__).parents[1] / "reference"
NOTICE = "<!-- Written by docs/scripts/generate.py. Change the code or that script. -->"

# Each page's title, introduction and names. A module stands for all its public names.
API = {
    "masking": (
        "Masking",
        "[Mask a model's scores](../../how-to/mask-scores.md) shows these in use, and\n"
        "[Arrays and masks](../arrays.md) says what they accept.",
        "predict top_k softmax log_softmax entropy log_prob_allowed sample mask mask_binary "
        "allow forbid Bitmask InfeasibleError",
    ),
    "losses": (
        "Losses and risks",
        "[The catalogue](../losses.md) lists the losses, and\n"
        "[Relative error](../../theory/relative-error.md) defines what is computed.",
        "LOSSES loss_info LossInfo loss_values risk loss_and_grad risk_and_grad best_risk "
        "best_scores relative_error RelativeError accuracy_bound worst_mask implied_probs "
        "CustomLoss",
    ),
    "monte-carlo": (
        "Monte Carlo",
        "[Estimate what masking costs](../../how-to/estimate-the-cost.md) shows these in use.",
        "estimate Estimate estimate_rare RareEstimate difference draw Dirichlet Zipf NoisySoftmax "
        "NoisyLogProbs NoisyBelief NoisyOptimum "
        "RandomMask KeepsLabel RandomSubset ForbidTop WorstMask Rows CustomSampler",
    ),
    "sweeps": (
        "Sweeps",
        "[Run a sweep](../../how-to/run-a-sweep.md) shows these in use.",
        "sweep Sweep load_sweep merge",
    ),
    "checking": (
        "Search and verification",
        "[Check a loss](../../how-to/check-a-loss.md) and\n"
        "[Verify the claims](../../how-to/verify-the-claims.md) show these in use.",
        "find_counterexample Counterexample verify",
    ),
    "auditing": (
        "Auditing",
        "[Audit a model](../../how-to/audit-a-model.md) shows these in use.",
        "audit Audit compare Comparison",
    ),
    "constraints": (
        "Structured outputs",
        "There is a guide each for [rules and sums](../../how-to/predict-under-rules.md),\n"
        "[tag sequences](../../how-to/decode-tag-sequences.md) and\n"
        "[language models](../../how-to/constrain-a-language-model.md).",
        "Rules Chain SumRule Choices",
    ),
    "learning": (
        "Learning",
        "[Decide whether to retrain](../../how-to/decide-whether-to-retrain.md),\n"
        "[Fit many linear models](../../how-to/train-under-a-mask.md#fit-many-linear-models),\n"
        "[Train on partial labels](../../how-to/train-on-partial-labels.md) and\n"
        "[Train in PyTorch](../../how-to/train-in-pytorch.md) show these in use.",
        "learning_curve Teacher Dataset LearningCurve fit_linear LinearFit learn sklearn torch",
    ),
    "result-parts": (
        "Parts of results",
        "These are the attributes of estimates, audits, comparisons and verifications.",
        "results",
    ),
    "runtime": (
        "Threads and SIMD",
        "[Numerics](../numerics.md#threads-and-vector-instructions) has the defaults.",
        "set_num_threads get_num_threads simd_level",
    ),
    "plain-numpy": (
        "Plain numpy versions",
        "`itvcore.reference` has the same mathematics in plain numpy, and shares no numerical\n"
        "code with the Rust core. It is the place to read a formula as code. Its functions take\n"
        "no `out`. Its `sample` and `estimate` have the same distributions as the core's but make\n"
        "other draws, and its `estimate` has no histogram. Its `Rules` and `SumRule` list every\n"
        "output, and its `Chain` uses the textbook recursions. It has only the names below, so no\n"
        "`Choices` or `compare`; its `Chain` has no `check` or `spans`, and its `audit` takes no\n"
        "chain.",
        "reference",
    ),
}
# Users don't call these classes, so their constructors aren't shown.
NOT_CONSTRUCTED = (
    r"Audit|Comparison|Counterexample|LinearFit|LossInfo|Rules|Sweep|results\.\w+"
    r"|(reference\.)?(Estimate|Instance|Mean|RelativeError)"
)
CONSTANTS = {
    "itvcore.LOSSES": "The names of the built-in losses.",
    "itvcore.learn.LOSSES": "The names of the partial-label losses.",
}

CATALOGUE = """\
# Catalogue of losses

Every built-in loss is listed here. [Which loss to train with](../theory/which-loss.md) turns the
verdicts into advice, and `itv.loss_info(name)` and `itvcore losses` give them at run time.

A loss is named by a string: `"brier"`, with a parameter as in `"focal(2)"` or `"focal(gamma=2)"`,
or `"family:binary_loss"` as in `"pairwise:ramp(0.5)"`. `"zero_one"` is short for
`"margin:zero_one"`. Letter case, spaces, and `-` in place of `_` don't matter. You can also
[write your own](../how-to/check-a-loss.md#write-your-loss-as-a-formula). The losses for training
on partial labels [follow the others](#losses-for-partial-labels).

## Verdicts

- **Preserves:** masking never raises the [relative error](../theory/relative-error.md).
- **Stays optimal:** a perfect model is still perfect, by its own loss, under every mask.
- **Keeps accuracy:** a perfect model has the best possible accuracy under every mask.
- **Gradient:** you can [train with it](../how-to/train-under-a-mask.md).

These are for masking with −∞, three or more labels (two for a `binary` loss), the default
parameters and no class weights. One column is for a
[finite fill](../theory/relative-error.md#two-ways-to-mask), such as −10.

{verdicts}

## Formulas and sources

A formula gives L(h, y), the loss of the scores h when the true label is y. There are K labels, and
q = softmax(h). In a family, l is the binary loss, which is a function of a margin m.

{formulas}

## Losses for partial labels

These take a mask in place of the true label, so they have no verdicts. `itv.learn.LOSSES` lists
them, and [their own page](../theory/partial-labels.md) says how they behave. A is the set of
allowed labels, P is the sum of q over A, and the gradient takes sg(x) as a constant.

{partial}

## Parameters

{parameters}
"""

COMMAND_LINE = """\
# Command line

`itvcore COMMAND --help` prints what is listed here, and `itvcore --version` the version. Counts may
be written as `1e8`, and [samplers](study-files.md#samplers-and-arrays) as in study files.
[Result formats](results.md) describes the JSON and the CSV.

## Exit status

| status | meaning |
| --- | --- |
| 0 | success |
| 1 | a shard is missing in `merge`, a claim fails in `verify`, or a contender fails in `bench` |
| 2 | bad input, with a one-line message |
| 130, 143 | Ctrl-C and SIGTERM, after saving any checkpoint |

## Output files

A command checks each output's path before it starts its work, and writes the file atomically. It
replaces an existing file only if that is empty, or is itvcore's own output of the same kind. It
refuses a path that is one of its inputs, or whose extension names another format, as in
`--out report.pdf`. Windows can't replace a file that another program has open, so there that is
refused too. Pipes and devices are written to directly."""


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |" for row in lines)


def api_page(title, introduction, names):
    paths = []
    for path in (f"itvcore.{name}" for name in names.split()):
        value = pkgutil.resolve_name(path)
        paths += [f"{path}.{name}" for name in value.__all__] if inspect.ismodule(value) else [path]
    summaries = table(["name", "summary"], [[f"`{path}`", summary(path)] for path in paths])
    entries = "\n\n".join(map(directive, paths))
    return (
        f"# {title}\n\n{introduction}\n\n"
        f"The full entries follow on the built site. In Python, `help(name)` shows them.\n\n"
        f"{summaries}\n\n{entries}\n"
    )


def directive(path):
    is_constructed = not re.fullmatch(rf"itvcore\.({NOT_CONSTRUCTED})", path)
    options = "" if is_constructed else "\n    options: {merge_init_into_class: false}"
    return f"::: {path}{options}"


def summary(path):
    text = CONSTANTS.get(path) or inspect.getdoc(pkgutil.resolve_name(path))
    return text.splitlines()[0].replace("``", "`")


def catalogue():
    words = {True: "yes", False: "**no**", None: "unknown"}
    verdicts, formulas = [], []
    for name in itv.LOSSES:
        info, filled = itv.loss_info(name), itv.loss_info(name, fill=-10)
        answers = info.preserves, info.stays_optimal, info.keeps_accuracy, filled.preserves
        verdicts.append([f"`{name}`", *(words[x] for x in (*answers, info.differentiable))])
        formulas.append([f"`{name}`", f"`{info.formula}`", info.source])
    partial = [
        [f"`{name}`", f"`{REGISTRY[name].formula}`", words[REGISTRY[name].differentiable]]
        for name in itv.learn.LOSSES
    ]
    parameters = [
        [f"`{name}`", f"`{p.name}`", p.range, f"{p.default:g}"]
        for name, entry in REGISTRY.items()
        for p in entry.parameters
    ]
    questions = ["preserves", "stays optimal", "keeps accuracy", "preserves, finite fill"]
    return CATALOGUE.format(
        verdicts=table(["loss", *questions, "gradient"], verdicts),
        formulas=table(["loss", "L(h, y)", "source"], formulas),
        partial=table(["loss", "value", "gradient"], partial),
        parameters=table(["loss", "parameter", "range", "default"], parameters),
    )


def command_line():
    (commands,) = (a.choices for a in _parser()._actions if a.dest == "command")
    sections = [COMMAND_LINE]
    for name, parser in commands.items():
        rows = [
            [f"`{usage(action)}`", (action.help or "") % vars(action)]
            for action in parser._actions
            if action.default != argparse.SUPPRESS
        ]
        arguments = table(["argument", "meaning"], rows)
        sections.append(f"## itvcore {name}\n\n{parser.description}\n\n{arguments}")
    return "\n\n".join(sections) + "\n"


def usage(action):
    value = action.metavar or "/".join(action.choices or [action.dest.upper()])
    value = {0: "", "?": f"[{value}]", "*": f"[{value} ...]", "+": f"{value} ..."}.get(
        action.nargs, value
    )
    return f"{', '.join(action.option_strings)} {value}".strip()


def pages():
    """The text of each generated page, by its path."""
    texts = {
        "losses.md": catalogue(),
        "command-line.md": command_line(),
        **{f"api/{name}.md": api_page(*page) for name, page in API.items()},
    }
    return {REFERENCE / name: f"{text}\n{NOTICE}\n" for name, text in texts.items()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
