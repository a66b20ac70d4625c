"""What users pickled with a release opens whole. The fixtures are never rewritten."""

import importlib
import io
import json
import pickle
from pathlib import Path

import pytest

import itvcore as itv
from itvcore._stored.paths import OLD_PATHS, Remnant
from support.processes import output_of
from support.stored_objects import MAKERS, contents

FIXTURES = Path(__file__).parents[1] / "fixtures"
CONTENTS = {
    f"{path.parent.name}/{name}": shown
    for path in sorted(FIXTURES.glob("pickles*/contents.json"))
    for name, shown in json.loads(path.read_text()).items()
}


def load(name):
    return pickle.loads((FIXTURES / f"{name}.pickle").read_bytes())


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        assert not (module.startswith("itvcore") and "._" in f"{module}.{name}"), (module, name)
        return super().find_class(module, name)


def stored_again(value):
    return PublicOnly(io.BytesIO(pickle.dumps(value))).load()


def assert_includes(found, stored):
    """A later release may show more keys, never fewer or other values."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_includes(found[key], value)
    elif isinstance(stored, list):
        for pair in zip(found, stored, strict=True):
            assert_includes(*pair)
    else:
        assert found == stored


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("name", CONTENTS)
def test_a_stored_object_opens_whole_and_can_be_stored_again(name):
    value = load(name)
    assert_includes(contents(value), CONTENTS[name])
    assert str(value)
    assert contents(stored_again(value)) == contents(value)


@pytest.mark.parametrize(
    "name", ["pickles/model-sweep", "pickles/functions", "pickles-2/judged-sweep"]
)
def test_it_opens_before_anything_is_imported(name):
    code = f"""
        import pickle
        value = pickle.load(open({f"{FIXTURES / name}.pickle"!r}, "rb"))
        print(len(value), b"itvcore._" in pickle.dumps(value))
    """
    assert output_of(code) == f"{len(load(name))} False"


@pytest.mark.parametrize("name", ["sweep", "model-sweep"])
@pytest.mark.parametrize("folder", ["pickles", "pickles-2"])
def test_a_stored_sweep_still_draws_its_instances(folder, name):
    assert len(load(f"{folder}/{name}")[-1].plot().axes) == 2


@pytest.mark.filterwarnings("ignore:.*[Ss]hard")
@pytest.mark.parametrize("name", MAKERS)
def test_a_new_pickle_names_nothing_private(name):
    value = MAKERS[name]()
    assert contents(stored_again(value)) == contents(value)


def test_every_old_path_leads_to_a_public_name_or_a_remnant():
    for public, modules in OLD_PATHS.items():
        for module, names in modules.items():
            for name in names.split():
                expected = getattr(importlib.import_module(public), name) if public else Remnant
                found = getattr(importlib.import_module(f"itvcore.{module}"), name)
                assert found is expected, (module, name)


def test_a_pickle_from_a_later_release_says_so():
    state = itv.Dirichlet(2).__getstate__() | {"format": 99}
    with pytest.raises(ValueError, match=r"format 99.*upgrade itvcore"):
        object.__new__(itv.Dirichlet).__setstate__(state)
