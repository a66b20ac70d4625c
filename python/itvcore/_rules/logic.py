"""Logical rules over binary labels."""

import functools
import os
import unicodedata
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from itvcore._core.rules import MAX_LABELS, Diagram, Formula, Hierarchy, Method
from itvcore._inputs.arrays import Array, as_numbers, broadcast, new_array, unwrap
from itvcore._inputs.constraints import match_labels, match_outcomes
from itvcore._inputs.hierarchies import number_parents
from itvcore._inputs.scalars import as_count
from itvcore._inputs.text_files import read_text
from itvcore._losses.functions import RelativeError
from itvcore._losses.inputs import ErrorArrays
from itvcore._rules import arguments
from itvcore._rules.arguments import count_and_names
from itvcore._rules.compilation import DEFAULT_MAX_NODES, Compiler
from itvcore._rules.constraint import Constraint
from itvcore._rules.problem import Problem, Query


class Rules(Constraint):
    """Logical rules over L binary labels, compiled for exact inference.

    The model has one logit for each label, and gives a label vector y the probability

        q(y) = prod(sigmoid(scores[j]) if y[j] else sigmoid(-scores[j]) for j in range(L))

    The methods condition q on the rules exactly, using a binary decision diagram. Labels that no
    rule mentions are unconstrained. A data frame's columns are matched to `labels` by name, and
    results follow the order of `labels`.

    Make rules with `parse`, `from_hierarchy`, `from_count`, `from_clauses` or `from_dimacs`, and
    combine them with `&`. Compiled rules can be pickled, and open in every later release.

    References
    ----------
    - Bryant (1986). Graph-based algorithms for Boolean function manipulation. IEEE Transactions on
      Computers 35(8).
    - Nishino, Nakamura and Yasuda (2024). Understanding the impact of introducing constraints at
      inference time on generalization error. ICML, PMLR 235.

    Examples
    --------
    >>> import itvcore as itv
    >>> rules = itv.Rules.parse("dog -> animal", labels=["animal", "dog"])
    >>> rules.predict([-1.0, 3.0]).tolist()
    [True, True]
    """

    __module__ = "itvcore"
    _KIND = "rules"
    _N_AXES = 1

    # A hierarchy with no small diagram stays a graph, which predicts and checks.
    _form: Diagram | Hierarchy
    _names: list[str] | None
    _compiler: Compiler

    def __init__(self, *args: object, **kwargs: object) -> None:
        raise TypeError(
            "make Rules with Rules.parse, from_hierarchy, from_count, from_clauses or from_dimacs"
        )

    @classmethod
    def _new(cls, form: Diagram | Hierarchy, names: list[str] | None, compiler: Compiler) -> Self:
        rules = cls.__new__(cls)
        rules._form, rules._names, rules._compiler = form, names, compiler
        return rules

    @classmethod
    def _compile(
        cls, formula: Formula, names: list[str] | None, compiler: Compiler, source: str = ""
    ) -> Self:
        for warning in formula.warnings:
            warnings.warn(source + warning, UserWarning, stacklevel=3)
        return cls._new(compiler.run(formula.compile), names, compiler)

    @classmethod
    def parse(
        cls,
        text: str,
        labels: Iterable[str],
        *,
        max_nodes: int = DEFAULT_MAX_NODES,
        progress: bool | None = None,
    ) -> Self:
        r"""Compile rules from text, with one rule on each line.

        A rule is a formula of label names, parentheses and counts. The operators, from the tightest
        binding to the loosest, are `not`, `and`, `or`, `->` and `<->`. The counts are
        `at_most(k, ...)`, `at_least(k, ...)`, `exactly(k, ...)`, `at_most_one(...)` and
        `exactly_one(...)`. `#` starts a comment. Put quotes around a name that has spaces or
        punctuation.

        Parameters
        ----------
        text : str
            The rules.
        labels : list of str
            The labels' names, in the order of the scores.
        max_nodes : int
            The largest decision diagram to build.
        progress : bool, optional
            Whether to show a progress bar. By default, only for a slow compilation on a terminal or
            in a notebook.

        Returns
        -------
        Rules
            The compiled rules.

        Raises
        ------
        ValueError
            If the text has a syntax error or an unknown name, or the rules are contradictory or
            need more than `max_nodes` nodes.

        Examples
        --------
        >>> import itvcore as itv
        >>> text = "dog -> animal\nat_most_one(dog, cat)"
        >>> itv.Rules.parse(text, labels=["animal", "dog", "cat"]).count
        5
        """
        text, names = arguments.as_text(text), arguments.as_names(labels)
        normal = arguments.composed(names)
        if all(unicodedata.is_normalized("NFC", name) for name in normal):
            text = unicodedata.normalize("NFC", text)
        formula = Formula.parse(text, normal)
        return cls._compile(formula, names, Compiler(max_nodes, progress))

    @classmethod
    def from_hierarchy(
        cls,
        parents: Iterable[Any] | Mapping[Any, Any],
        *,
        labels: Iterable[str] | None = None,
        max_nodes: int = DEFAULT_MAX_NODES,
        progress: bool | None = None,
    ) -> Self:
        """Make the rules that each label implies its parents.

        `predict` and `check` work for any acyclic graph. If its decision diagram isn't small, they
        use the graph itself, and `predict` finds a minimum cut. The diagram is then compiled only
        when another method needs it, and that method raises `ValueError` if it exceeds `max_nodes`.

        Parameters
        ----------
        parents : list, column or dict
            For each label, its parent's number or a list of its parents' numbers. None, NaN or -1
            means that it has none. A parent may be a name from `labels` instead. A dict maps each
            label's name to its parent or parents, and so does a column with names for its index.
        labels : list of str, optional
            The labels' names, in the order of the scores. For a dict, the default is its keys.
        max_nodes : int
            The largest decision diagram to build.
        progress : bool, optional
            Whether to show a progress bar. By default, only for a slow compilation on a terminal or
            in a notebook.

        Returns
        -------
        Rules
            The rules of the hierarchy.

        Raises
        ------
        ValueError
            If the graph has a cycle, or a parent is not one of the labels. Also if a column is
            indexed by numbers other than 0, 1, 2, ..., as its values could be ids or positions.

        References
        ----------
        - Picard (1976). Maximal closure of a graph and applications to combinatorial problems.
          Management Science 22(11).

        Examples
        --------
        >>> import itvcore as itv
        >>> itv.Rules.from_hierarchy([-1, -1, [0, 1]]).predict([-1, -1, 5]).tolist()
        [True, True, True]
        >>> itv.Rules.from_hierarchy({"animal": None, "pet": None, "dog": ["animal", "pet"]}).count
        5
        """
        rows, names = number_parents(parents, count_and_names(None, labels)[1])
        expected = "a label's number, a list of them, or -1. A name needs labels"
        lists = arguments.as_integer_lists(rows, "parents", expected)
        names = None if names is None else count_and_names(len(lists), names)[1]
        graph, compiler = Hierarchy(lists, names), Compiler(max_nodes, progress)
        return cls._new(compiler.run(graph.compile_if_cheap) or graph, names, compiler)

    @classmethod
    def from_count(
        cls,
        n_labels: int,
        *,
        at_least: int = 0,
        at_most: int | None = None,
        labels: Iterable[str] | None = None,
        max_nodes: int = DEFAULT_MAX_NODES,
        progress: bool | None = None,
    ) -> Self:
        """Make the rule that the number of true labels is within a range.

        Parameters
        ----------
        n_labels : int
            The number of labels, L.
        at_least : int
            The fewest labels that may be true.
        at_most : int, optional
            The most labels that may be true. By default there is no limit.
        labels : list of str, optional
            The labels' names, in the order of the scores.
        max_nodes : int
            The largest decision diagram to build.
        progress : bool, optional
            Whether to show a progress bar. By default, only for a slow compilation on a terminal or
            in a notebook.

        Returns
        -------
        Rules
            The compiled rules.

        Raises
        ------
        ValueError
            If the rules are contradictory, or need more than `max_nodes` nodes.

        Examples
        --------
        >>> import itvcore as itv
        >>> itv.Rules.from_count(4, at_most=2).predict([1.0, 3.0, -1.0, 2.0]).tolist()
        [False, True, False, True]
        """
        n_labels = as_count(n_labels, "n_labels", 1, MAX_LABELS)
        low = as_count(at_least, "at_least", 0, n_labels)
        high = n_labels if at_most is None else as_count(at_most, "at_most", 0, 2**63 - 1)
        if high < low:
            raise ValueError(
                f"the rules are contradictory: at_least={low}, but at_most={high}. Swap them, or "
                "change one"
            )
        formula = Formula.from_count(n_labels, low, min(high, n_labels))
        names = count_and_names(n_labels, labels)[1]
        return cls._compile(formula, names, Compiler(max_nodes, progress))

    @classmethod
    def from_clauses(
        cls,
        clauses: Iterable[Iterable[int]],
        n_labels: int | None = None,
        *,
        labels: Iterable[str] | None = None,
        max_nodes: int = DEFAULT_MAX_NODES,
        progress: bool | None = None,
    ) -> Self:
        """Compile rules from a formula in conjunctive normal form.

        Parameters
        ----------
        clauses : list of lists of int
            Each clause must have a true literal. As in DIMACS, `j + 1` means that label j is true,
            and `-(j + 1)` that it is false.
        n_labels : int, optional
            The number of labels. The default is the length of `labels`, or else the highest
            literal.
        labels : list of str, optional
            The labels' names, in the order of the scores.
        max_nodes : int
            The largest decision diagram to build.
        progress : bool, optional
            Whether to show a progress bar. By default, only for a slow compilation on a terminal or
            in a notebook.

        Returns
        -------
        Rules
            The compiled rules.

        Raises
        ------
        ValueError
            If the rules are contradictory, or need more than `max_nodes` nodes.

        Examples
        --------
        >>> import itvcore as itv
        >>> itv.Rules.from_clauses([[-1, 2], [-2, -3]], n_labels=3).count
        4
        """
        count, names = count_and_names(n_labels, labels)
        lists = arguments.as_integer_lists(clauses, "clauses", "a list of whole numbers")
        formula = Formula.from_clauses(lists, count)
        return cls._compile(formula, names, Compiler(max_nodes, progress))

    @classmethod
    def from_dimacs(
        cls,
        path: str | os.PathLike[str],
        *,
        n_labels: int | None = None,
        labels: Iterable[str] | None = None,
        max_nodes: int = DEFAULT_MAX_NODES,
        progress: bool | None = None,
    ) -> Self:
        r"""Compile rules from a file in the DIMACS CNF format.

        Parameters
        ----------
        path : str or path
            The file. It is read as gzip if its name ends in `.gz`.
        n_labels : int, optional
            The number of labels. The default is the length of `labels`, or else the number in the
            header, or else the highest variable.
        labels : list of str, optional
            The labels' names, in the order of the scores.
        max_nodes : int
            The largest decision diagram to build.
        progress : bool, optional
            Whether to show a progress bar. By default, only for a slow compilation on a terminal or
            in a notebook.

        Returns
        -------
        Rules
            The compiled rules.

        Raises
        ------
        ValueError
            If the file is malformed or has fewer clauses than its header counts, or the rules are
            contradictory or need more than `max_nodes` nodes.

        Warns
        -----
        UserWarning
            If the file has more clauses than its header counts, which are all read; or projections
            or weights, which are ignored.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> import itvcore as itv
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "rules.cnf")
        ...     _ = path.write_text("p cnf 3 2\n-1 2 0\n-2 -3 0\n")
        ...     itv.Rules.from_dimacs(path).count
        4
        """
        (count, names), compiler = count_and_names(n_labels, labels), Compiler(max_nodes, progress)
        # The escape is a no-break space in Windows-1252.
        text = read_text(path, max_bytes=arguments.MAX_TEXT).replace(r"\xa0", " ")
        source = f"{os.fspath(path)}: "
        try:
            return cls._compile(Formula.from_dimacs(text, count), names, compiler, source)
        except ValueError as error:
            raise ValueError(f"{source}{error}") from None

    def __and__(self, other: "Rules") -> Self:
        """Combine two sets of rules over the same labels, so that both must hold.

        Parameters
        ----------
        other : Rules
            The other rules. If both have names, the labels are matched by name.

        Returns
        -------
        Rules
            The combined rules, with the left side's order of labels and the larger `max_nodes`.

        Examples
        --------
        >>> import itvcore as itv
        >>> (itv.Rules.from_count(3, at_most=1) & itv.Rules.from_count(3, at_least=1)).count
        3
        """
        if not isinstance(other, Rules):
            return NotImplemented
        places = arguments.places_on_left(*(x._names or range(x.n_labels) for x in (self, other)))
        mine, theirs = self._diagram, other._diagram
        if places is not None:
            theirs = Diagram.from_parts([places[label] for label in theirs.order], theirs.layers)
        max_nodes = max(self._compiler.max_nodes, other._compiler.max_nodes)
        compiler = Compiler(max_nodes, self._compiler.progress)
        both = compiler.run(functools.partial(mine.intersect, theirs))
        return self._new(both, self._names or other._names, compiler)

    @functools.cached_property
    def _compiled(self) -> Diagram | None:
        """A large hierarchy's diagram, unless that is too large."""
        return self._compiler.run(cast(Hierarchy, self._form).compile_if_fits)

    @property
    def _diagram(self) -> Diagram:
        if isinstance(self._form, Diagram):
            return self._form
        if self._compiled is None:
            raise ValueError(
                "count, log_prob_allowed, marginals, sample, loss_and_grad, relative_error and & "
                "need a decision diagram, and this hierarchy's has more than "
                f"max_nodes={self._compiler.max_nodes} nodes. predict and check work without one. "
                "For the others, raise max_nodes, or keep fewer of the labels with several parents."
            )
        return self._compiled

    @property
    def n_labels(self) -> int:
        """L, the number of labels."""
        return self._form.n_labels

    @property
    def labels(self) -> list[str] | None:
        """The labels' names, if they were given."""
        return None if self._names is None else list(self._names)

    @functools.cached_property
    def count(self) -> int:
        """The exact number of allowed label vectors."""
        return self._diagram.count()

    def check(self, y: ArrayLike) -> Any:
        """Test whether label vectors obey the rules.

        Parameters
        ----------
        y : array-like of bool of shape (..., L)
            The label vectors, as booleans or as 0 and 1.

        Returns
        -------
        ndarray of bool of shape (...)
            True for each vector that obeys the rules.

        Examples
        --------
        >>> import itvcore as itv
        >>> itv.Rules.from_clauses([[-1, 2]]).check([[1, 0], [1, 1]]).tolist()
        [False, True]
        """
        vectors = self._as_rows(y, "y", booleans=True)
        result = new_array(vectors.shape[:-1], bool)
        self._form.check(vectors, result)
        return unwrap(result)

    def relative_error(
        self, scores: ArrayLike, outcomes: ArrayLike, probs: ArrayLike
    ) -> RelativeError:
        """Compute the relative error of cross-entropy, without the rules and with them.

        For the true distribution p, the model q and the set A of allowed vectors, u is KL(p ‖ q)
        and c is p(A) · KL(p|A ‖ q|A). The baseline is the best joint distribution, against which
        the gap c - u is never positive.

        Parameters
        ----------
        scores : array-like of shape (..., L)
            The model's logits.
        outcomes : array-like of bool of shape (m, L)
            The label vectors on which p is given. The probabilities of repeated vectors are added.
        probs : array-like of shape (..., m)
            The true probability of each of `outcomes`.

        Returns
        -------
        RelativeError
            u, c and their gap, each of shape (...).

        References
        ----------
        - Nishino, Nakamura and Yasuda (2024). Understanding the impact of introducing constraints
          at inference time on generalization error. ICML, PMLR 235.

        Examples
        --------
        >>> import itvcore as itv
        >>> r = itv.Rules.from_clauses([[1, 2]]).relative_error([0, 0], [[1, 1]], [1.0])
        >>> round(float(r.unconstrained), 4), round(float(r.constrained), 4)  # ln 4, ln 3
        (1.3863, 1.0986)
        """
        scores, outcomes, probs = match_outcomes(self._names, scores, outcomes, probs)
        logits, p = self._as_rows(scores, "scores"), as_numbers(probs, "probs")
        vectors = self._as_rows(outcomes, "outcomes", booleans=True)
        if vectors.ndim != 2 or p.shape[-1:] != vectors.shape[:1] or len(vectors) == 0:
            raise ValueError(
                "outcomes must have the shape (m, L) and probs (..., m), with m at least 1, but "
                f"they have {vectors.shape} and {p.shape}"
            )
        if len(vectors) == 1:
            # The core checks probabilities in rows of two or more.
            vectors, p = vectors.repeat(2, axis=0), np.concatenate([p, np.zeros_like(p)], axis=-1)
        shape = broadcast(scores=logits.shape[:-1], probs=p.shape[:-1])
        results = ErrorArrays.empty(shape)
        self._diagram.relative_error(logits, vectors, p, results)
        return RelativeError(*map(unwrap, results))

    def __repr__(self) -> str:
        form = self._form
        size = f"{form.n_nodes} nodes" if isinstance(form, Diagram) else "a large hierarchy"
        return f"<Rules: n_labels={self.n_labels}, {size}>"

    def _state(self) -> dict[str, Any]:
        """A large hierarchy has the key "parents", and its diagram only if that was compiled."""
        form = self._form
        state: dict[str, Any] = {"labels": self.labels, "max_nodes": self._compiler.max_nodes}
        if isinstance(form, Hierarchy):
            state["parents"] = form.parents
        if diagram := form if isinstance(form, Diagram) else vars(self).get("_compiled"):
            state.update(order=diagram.order, layers=diagram.layers)
        return state

    def _restore(self, state: dict[str, Any]) -> None:
        self._compiler = Compiler(state.get("max_nodes", DEFAULT_MAX_NODES))
        graph = Hierarchy(state["parents"], None) if "parents" in state else None
        self._form = graph or Diagram.from_parts(state["order"], state["layers"])
        if graph and "order" in state:
            self._compiled = Diagram.from_parts(state["order"], state["layers"])
            if self._compiled.n_labels != graph.n_labels:
                raise ValueError("its diagram is not that of its hierarchy")
        self._names = count_and_names(self.n_labels, state["labels"])[1]

    def _problem(self, scores: ArrayLike) -> Problem:
        rows = self._as_rows(scores, "scores")
        return Problem(self._answer, rows, rows.shape[:-1], rows.shape[-1:], bool)

    def _answer(self, query: Query, scores: Array) -> None:
        (self._form if query.method is Method.PREDICT else self._diagram).answer(query, scores)

    def _as_rows(self, value: ArrayLike, name: str, *, booleans: bool = False) -> Array:
        if type(value) is not np.ndarray:
            (value,) = match_labels(self._names, **{name: value})
        array = as_numbers(value, name, booleans=booleans)
        if array.shape[-1:] != (self.n_labels,):
            raise ValueError(
                f"{name} must have the rules' {self.n_labels} labels on its last axis, but its "
                f"shape is {array.shape}"
            )
        return array
