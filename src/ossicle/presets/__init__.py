"""Named settings. Each is a TOML file here, and may extend another."""

import difflib
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec

from ossicle.config import Settings
from ossicle.errors import SettingsError

_FOLDER = Path(__file__).parent
_KEYS = {
    f"{section.name}.{field.name}": field.type
    for section in msgspec.structs.fields(Settings)
    for field in msgspec.structs.fields(section.type)
}


def preset_names() -> list[str]:
    """Files whose name starts with an underscore are only there to be extended."""
    return sorted(path.stem for path in _FOLDER.glob("[!_]*.toml") if path.stem != "starter")


def load_settings(
    preset: str = "default", overrides: Mapping[str, object] | None = None
) -> Settings:
    """A preset, with `overrides` such as {"recipe.steps": 100}; text is read as a TOML value."""
    if preset not in preset_names():
        raise SettingsError(
            f"There is no preset {preset!r}. Did you mean {nearest(preset, preset_names())!r}? "
            f"The presets are {', '.join(preset_names())}."
        )
    tables = read_tables(preset)
    for given, value in (overrides or {}).items():
        key = _full_key(given)
        section, name = key.split(".")
        tables.setdefault(section, {})[name] = value if _KEYS[key] is str else _parsed(value)
        if key == "recipe.steps":
            tables[section]["epochs"] = 0
    try:
        return msgspec.convert(tables, Settings)
    except msgspec.ValidationError as error:
        raise SettingsError(f"A setting is wrong: {str(error).replace('$.', '')}.") from error


def read_tables(preset: str) -> dict[str, dict[str, Any]]:
    """A preset's sections, merged over those of the preset that it extends."""
    own = tomllib.loads((_FOLDER / f"{preset}.toml").read_text(encoding="utf-8"))
    base = read_tables(own.pop("extends")) if "extends" in own else {}
    return {name: base.get(name, {}) | own.get(name, {}) for name in base | own}


def nearest(word: str, known: Iterable[str]) -> str:
    """The known word most like a misspelt one."""
    return difflib.get_close_matches(word, list(known), n=1, cutoff=0)[0]


def _full_key(given: str) -> str:
    """The section may be left out, since no two sections share a key."""
    short = {key.split(".")[1]: key for key in _KEYS}
    if given in _KEYS or given in short:
        return short.get(given, given)
    guess = short[nearest(given.rpartition(".")[2], short)]
    raise SettingsError(f"There is no setting {given!r}. Did you mean {guess!r}?")


def _parsed(value: object) -> object:
    if not isinstance(value, str):
        return value
    try:
        return tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return {"true": True, "false": False}.get(value.lower(), value)
