"""Settings are dataclass fields that carry their meaning and range, for YAML and ROS alike."""

import dataclasses
import reprlib
from collections.abc import Mapping
from copy import copy
from typing import Any, TypeVar

from gyronet_ros.errors import SettingError

SomeSettings = TypeVar("SomeSettings", bound="Settings")


def number(default: float, low: float, high: float, meaning: str) -> Any:
    return dataclasses.field(default=default, metadata={"meaning": meaning, "range": (low, high)})


def choice(default: str, choices: tuple[str, ...], meaning: str) -> Any:
    return dataclasses.field(default=default, metadata={"meaning": meaning, "choices": choices})


def plain(default: Any, meaning: str) -> Any:
    return dataclasses.field(default_factory=lambda: copy(default), metadata={"meaning": meaning})


def described(field: "dataclasses.Field[Any]") -> str:
    text = str(field.metadata["meaning"])
    if "range" in field.metadata:
        return "{} ({:g} to {:g})".format(text, *field.metadata["range"])
    return (
        f"{text} ({', '.join(field.metadata['choices'])})" if "choices" in field.metadata else text
    )


def default_of(field: "dataclasses.Field[Any]") -> Any:
    return field.default_factory() if callable(field.default_factory) else field.default


@dataclasses.dataclass(frozen=True)
class Settings:
    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            object.__setattr__(self, field.name, _checked(field, getattr(self, field.name)))

    def as_mapping(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    @classmethod
    def from_mapping(cls: type[SomeSettings], values: Mapping[str, Any]) -> SomeSettings:
        known = [field.name for field in dataclasses.fields(cls)]
        if not isinstance(values, Mapping):
            raise SettingError(
                f"expected settings such as '{known[0]}: ...', found {reprlib.repr(values)}"
            )
        for name in values:
            if name not in known:
                raise SettingError(f"unknown setting {name!r}; there are: {', '.join(known)}")
        return cls(**values)


def _checked(field: "dataclasses.Field[Any]", value: Any) -> Any:
    kind = type(default_of(field))
    wrong_kind = SettingError(
        f"{field.name} must be of type {kind.__name__}, not {reprlib.repr(value)}"
    )
    # People write 2 for 2.0, and YAML 1.1 reads 1e-3 as text.
    if kind is float and type(value) in (int, str):
        try:
            value = float(value)
        except (ValueError, OverflowError):
            raise wrong_kind from None
    if kind is tuple and isinstance(value, list):
        value = tuple(value)
    if not isinstance(value, kind) or isinstance(value, bool) != (kind is bool):
        raise wrong_kind
    if "range" in field.metadata:
        low, high = field.metadata["range"]
        if not low <= value <= high:
            raise SettingError(f"{field.name} must lie between {low:g} and {high:g}, not {value}")
    if "choices" in field.metadata and value not in field.metadata["choices"]:
        choices = ", ".join(field.metadata["choices"])
        raise SettingError(f"{field.name} must be one of {choices}, not {value!r}")
    return value
