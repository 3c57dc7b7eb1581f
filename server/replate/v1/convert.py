"""Between records and messages. Their fields have the same names, so one walk over the descriptor serves all."""

from collections.abc import Callable, Mapping
from datetime import UTC
from typing import Any, TypeVar

from google.protobuf.descriptor import Descriptor, EnumDescriptor
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from pydantic import BaseModel

from replate.errors import UsageError
from replate.spec import JobSpec
from replate.v1 import replate_pb2 as pb

M = TypeVar("M", bound=Message)
R = TypeVar("R", bound=BaseModel)

_PAIRS = (pb.FrameRange.DESCRIPTOR, pb.Size.DESCRIPTOR)  # tuples in a record
_PATH_FIELDS = ("output", "plate", "matte", "holdout", "passes_from", "base", "weights")


def to_message(record: BaseModel, kind: type[M]) -> M:
    try:
        return kind(**_encode_fields(kind.DESCRIPTOR, record.model_dump(mode="json")))  # type: ignore[arg-type]
    except ValueError as error:
        raise UsageError(f"the job holds a number or a name that cannot be sent to a server: {error}") from None


def to_record(message: Message, kind: type[R]) -> R:
    return kind.model_validate(_decode_fields(message))


def to_spec(message: pb.JobSpec) -> JobSpec:
    return JobSpec.create(**_decode_fields(message))


def enum_value(enum: Any, name: str) -> Any:
    """The number of a short name: "edit" is KIND_EDIT."""
    names = {enum_name(enum, value.number): value.number for value in enum.values if value.number}
    if name not in names:
        raise UsageError(f"{enum.name.lower()} must be one of {', '.join(names)} (got {name!r})")
    return names[name]


def enum_name(enum: EnumDescriptor | Any, number: int) -> str:
    if number not in enum.values_by_number:
        raise UsageError(f"{number} is no {enum.name.lower()}")
    return enum.values_by_number[number].name.removeprefix(f"{enum.name.upper()}_").lower()


def relocated(spec: pb.JobSpec, move: Callable[[str], str]) -> pb.JobSpec:
    """A copy with every path moved. It works on the message, since the paths may be those of another system."""
    moved = pb.JobSpec()
    moved.CopyFrom(spec)
    singles: list[tuple[Any, str]] = [(moved, name) for name in _PATH_FIELDS]
    for message, name in singles + [(key, "picture") for key in moved.keys]:
        if message.HasField(name):
            setattr(message, name, move(getattr(message, name)))
    for paths in (moved.sources, *(key.passes for key in moved.keys)):
        paths.update({name: move(path) for name, path in paths.items()})
    return moved


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _encode_fields(descriptor: Descriptor, values: Mapping[str, Any]) -> dict[str, Any]:
    encoded: dict[str, Any] = {}
    for name, value in values.items():
        field: Any = descriptor.fields_by_name[name]
        if _is_map(field):
            numbered = field.message_type.fields_by_name["key"].type != field.TYPE_STRING
            encoded[name] = {int(key) if numbered else key: item for key, item in value.items()}
        elif field.is_repeated:
            encoded[name] = [_encode(field, item) for item in value]
        elif value is not None:
            encoded[name] = _encode(field, value)
    return encoded


def _encode(field: Any, value: Any) -> Any:
    if field.enum_type:
        return enum_value(field.enum_type, value)
    if field.message_type in _PAIRS:
        return dict(zip((part.name for part in field.message_type.fields), value, strict=True))
    if field.message_type and field.message_type.file is pb.DESCRIPTOR:
        return _encode_fields(field.message_type, value)
    return value


def _decode_fields(message: Any) -> dict[str, Any]:
    decoded: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        unset = not message.HasField(field.name) if field.has_presence else field.enum_type and not value
        if unset:
            continue
        if _is_map(field):
            decoded[field.name] = dict(sorted(value.items()))  # a map arrives in any order
        elif field.is_repeated:
            decoded[field.name] = [_decode(field, item) for item in value]
        else:
            decoded[field.name] = _decode(field, value)
    return decoded


def _decode(field: Any, value: Any) -> Any:
    if field.enum_type:
        return enum_name(field.enum_type, value)
    if not field.message_type:
        return value
    if field.message_type in _PAIRS:
        return tuple(_decode_fields(value).values())
    if field.message_type.name == "Timestamp":
        return value.ToDatetime(UTC)
    if field.message_type.name == "Struct":
        return _with_integers(MessageToDict(value))
    return _decode_fields(value)


def _with_integers(value: Any) -> Any:
    """A Struct holds every number as a float."""
    if isinstance(value, dict):
        return {name: _with_integers(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
