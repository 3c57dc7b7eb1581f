"""What a user asks for and gets back, validated once for every front end."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from replate.errors import UsageError
from replate.passes import MASKS, OUTPUT_PASSES, PASSES, OutputPass, Pass

RESULT_FORMAT = 1
MAX_FRAMES = 100_000
MAX_WORK_SIDE = 4096

Kind = Literal["decompose", "edit", "render"]
Region = Literal["auto", "matte", "full"]


def _absolute(path: str) -> str:
    if not path or "\0" in path:
        raise ValueError("a path must not be empty or hold a NUL")
    return str(Path(os.path.expanduser(path)).absolute())  # noqa: PTH111 (Path.expanduser raises on an unknown ~name)


# Absolute, because the process that runs a job may have another working folder.
Location = Annotated[
    str, BeforeValidator(lambda path: str(path) if isinstance(path, Path) else path), AfterValidator(_absolute)
]
WorkSide = Annotated[int, Field(ge=16, le=MAX_WORK_SIDE)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Key(Record):
    """The whole look at one frame: a picture, one or more passes, or both."""

    frame: int
    picture: Location | None = None
    passes: dict[Pass, Location] = {}

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not self.picture and not self.passes:
            raise ValueError(f"the key at frame {self.frame} needs a picture or a pass")
        return self


class JobSpec(Record):
    kind: Kind
    output: Location
    plate: Location | None = None
    sources: dict[Pass, Location] = {}  # the passes that `render` draws from
    keys: tuple[Key, ...] = ()
    frames: tuple[int, int] | None = None  # first and last; the whole plate by default
    passes: tuple[OutputPass, ...] = ()  # to write; `decompose` writes all five by default

    matte: Location | None = None
    holdout: Location | None = None
    region: Region = "auto"
    passes_from: Location | None = None  # the result whose passes the pass keys were painted on
    base: Location | None = None  # the result that supplies the frames outside `frames`

    engine: Literal["auto", "lite", "vrgbx"] = "auto"
    weights: Location | None = None
    seed: int = Field(1, ge=0, lt=2**63)
    steps: int | None = Field(None, ge=1, le=1000)
    quality: Literal["default", "fast", "draft"] = "default"  # lite has one quality, and takes any of these
    work_size: tuple[WorkSide, WorkSide] | None = None
    interleave: tuple[Pass, ...] = ()  # one pass a frame, repeated, in place of the random draw
    changed: tuple[Pass, ...] = ()  # the passes that the picture keys change, in place of detecting them
    ref_guidance: float = Field(1.0, ge=0, le=20)

    colorspace: str | None = None
    key_colorspace: str | None = None
    layer: str | None = None
    finish: Literal["plate", "raw"] = "plate"
    compression: str = "zip"
    multipart: bool = False
    movie: Literal["mp4", "mov"] | None = None
    overwrite: bool = False

    @classmethod
    def create(cls, **fields: Any) -> Self:
        """Validate, turning pydantic's report into one line."""
        try:
            return cls(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            field = f"{first['loc'][0]}: " if first["loc"] else ""
            given = f" (got {first['input']!r})" if first["loc"] and first["type"] != "value_error" else ""
            raise UsageError(field + first["msg"].removeprefix("Value error, ") + given) from None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for field, kinds in _ONLY_FOR.items():
            if self.kind not in kinds and getattr(self, field) != type(self).model_fields[field].default:
                raise ValueError(f"{self.kind} does not take {field}")
        if self.kind == "render" and not self.sources:
            raise ValueError("render needs passes: give --pass albedo=SEQUENCE and the others")
        if self.kind != "render" and not self.plate:
            raise ValueError(f"{self.kind} needs a plate")
        if self.kind == "edit" and not self.keys:
            raise ValueError("edit needs a key: give --key FRAME=PICTURE")
        return self

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        keyed = [key.frame for key in self.keys]
        if len(set(keyed)) < len(keyed):
            raise ValueError(f"frame {max(keyed, key=keyed.count)} has two keys: merge them into one")
        if self.frames and self.frames[0] > self.frames[1]:
            raise ValueError(f"frames {self.frames[0]}-{self.frames[1]} run backwards: put the first frame first")
        if self.region == "matte" and not self.matte:
            raise ValueError("--region matte needs --matte")
        if self.base and not self.frames:
            raise ValueError("--base needs --frames, the range to redo")
        if self.finish == "raw" and (self.matte or self.holdout or self.region != "auto"):
            raise ValueError("--finish raw is the model's own output, which no matte, holdout or region limits")
        if self.finish == "raw" and ("residual" in self.passes or (self.kind == "edit" and self.passes)):
            raise ValueError("--finish raw has no residual and no edited passes: the finish step makes them")
        return self

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the sequences that the job writes, the main one first."""
        asked = tuple(name for name in OUTPUT_PASSES if name in self.passes)
        if self.kind == "render":
            return ("render",)
        if self.kind == "edit":
            return ("edit",) if self.finish == "raw" else ("edit", *MASKS, *asked)
        return asked or (PASSES if self.finish == "raw" else OUTPUT_PASSES)

    def pictures(self) -> list[str]:
        """Every picture, sequence and movie that the job reads."""
        keyed = [path for key in self.keys for path in (key.picture, *key.passes.values())]
        return [path for path in (self.plate, *self.sources.values(), *keyed, self.matte, self.holdout) if path]

    def folders(self) -> list[str]:
        """Every folder that the job reads."""
        return [path for path in (self.passes_from, self.base, self.weights) if path]


_ONLY_FOR: dict[str, tuple[Kind, ...]] = {
    **dict.fromkeys(("plate", "passes"), ("decompose", "edit")),
    **dict.fromkeys(("keys", "interleave", "ref_guidance", "movie"), ("edit", "render")),
    **dict.fromkeys(("matte", "holdout", "region", "passes_from", "changed"), ("edit",)),
    "sources": ("render",),
}


class Progress(Record):
    stage: str
    fraction: float
    seconds_left: float | None = None


def frame_file(pattern: str, frame: int) -> str:
    return pattern.replace("####", f"{frame:04d}")


class Result(BaseModel):
    """The contents of `result.json`. Paths within the result are relative to its folder."""

    format: int = RESULT_FORMAT
    id: str = ""  # of the job that made it
    version: str  # of replate
    folder: str  # where the result was written, or where it was read from
    job: JobSpec
    frames: tuple[int, int]
    size: tuple[int, int]
    colorspace: str  # of the pictures, albedo, irradiance and residual
    sequences: dict[str, str]  # name -> pattern, such as edit/edit.####.exr
    movie: str | None = None
    keys: list[str] = []  # copies of the key files
    inputs: dict[str, str]  # file -> SHA-256
    engine: dict[str, Any]  # name, weights, licence and settings
    timings: dict[str, float]  # stage -> seconds
    warnings: list[str] = []
    confidence: dict[int, float] = {}  # frame -> the share of the edit that was tracked to a key
    next_key: int | None = None  # the frame where one more key would help most

    def path(self, name: str, frame: int) -> Path:
        return Path(self.folder, frame_file(self.sequences[name], frame))


class Estimate(Record):
    """What a job would do, for a dry run. Time and bytes are rough."""

    engine: str
    licence: str
    frames: tuple[int, int]
    size: tuple[int, int]
    outputs: tuple[str, ...]
    seconds: float
    bytes: int
    tasks: int
