import msgspec
import pytest

from ossicle.config import Settings
from ossicle.errors import SettingsError
from ossicle.presets import load_settings


def test_values_are_read_by_the_type_of_their_setting():
    given = {"recipe.steps": "7", "rate": "1e-3", "decay": "False", "kind": "t", "teacher": "007"}
    settings = load_settings("default", given | {"noise_snr_db": "[0, 5]"})
    recipe = settings.recipe
    assert (recipe.steps, recipe.rate, recipe.decay, recipe.teacher) == (7, 0.001, False, "007")
    assert (settings.pooling.kind, settings.augment.noise_snr_db) == ("t", (0, 5))


@pytest.mark.parametrize(
    ("preset", "given", "message"),
    [
        ("default", {"recipe.stpes": 1}, "Did you mean 'recipe.steps'"),
        ("default", {"training.batch": 1}, "Did you mean 'recipe.batch'"),
        ("default", {"steps": "many"}, "recipe.steps"),
        ("default", {"dropout": 2}, "network.dropout"),
        ("default", {"high_hz": 9000}, "sample_rate_hz"),
        ("ssrpt", {}, "Did you mean 'ssrp-t'"),
    ],
)
def test_mistakes_are_named(preset, given, message):
    with pytest.raises(SettingsError, match=message):
        load_settings(preset, given)


def test_no_two_sections_share_a_key():
    sections = msgspec.structs.fields(Settings)
    keys = [key for section in sections for key in section.type.__struct_fields__]
    assert len(keys) == len(set(keys))
