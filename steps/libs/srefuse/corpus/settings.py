"""The [corpus] table of the configuration. The defaults stand in conf/default.toml."""

from typing import Annotated, Any, TypeVar

import msgspec

from srefuse.errors import InputError

Count = Annotated[int, msgspec.Meta(ge=1)]
T = TypeVar("T")


class AudioSettings(msgspec.Struct, frozen=True):
    channel: str
    drop_unreadable: bool
    decode_audio: bool


def checked(settings: dict[str, Any], form: type[T]) -> T:
    """The settings that one part of stage 0 uses."""
    try:
        return msgspec.convert(settings, form)
    except msgspec.ValidationError as error:
        raise InputError(f"bad setting: {str(error).replace('$.', 'corpus.')}") from error
