"""Which channels of a file hold the picture."""

from collections import defaultdict
from dataclasses import dataclass

import OpenImageIO as oiio

from replate.errors import ReplateError

COLOUR_SETS = (("r", "g", "b"), ("red", "green", "blue"), ("x", "y", "z"))
ALPHAS = ("a", "alpha")
PICTURE_NAMES = {
    "rgba",
    "rgb",
    "combined",
    "beauty",
    "color",
    "colour",
    "composite",
    "image",
    "main",
    "c",
    "edit",
    "render",
}


@dataclass(frozen=True)
class Choice:
    part: int
    prefix: str  # the channels' layer, empty for plain R, G, B
    colour: tuple[int, ...]  # three channel numbers, or one for grey
    alpha: int | None
    labels: tuple[str, ...]  # what the user may call it, best first
    is_rgb: bool

    @property
    def channels(self) -> tuple[int, ...]:
        return self.colour if self.alpha is None else (*self.colour, self.alpha)


def choices(specs: list[oiio.ImageSpec]) -> list[Choice]:
    found = []
    for part, spec in enumerate(specs):
        layers: dict[str, dict[str, int]] = defaultdict(dict)
        for index, name in enumerate(spec.channelnames):
            prefix, _, component = name.rpartition(".")
            layers[prefix][component.lower()] = index
        found += [_choice(part, spec, prefix, components) for prefix, components in layers.items()]
    return found


def _choice(part: int, spec: oiio.ImageSpec, prefix: str, components: dict[str, int]) -> Choice:
    alpha = next((components[name] for name in ALPHAS if name in components), None)
    names = next((names for names in COLOUR_SETS if set(names) <= set(components)), None)
    others = [index for index in components.values() if index != alpha]
    if names:
        colour = tuple(components[name] for name in names)
    elif not others:
        colour, alpha = tuple(components.values())[:1], None
    elif alpha is not None and set(components) <= {"a", "z"}:
        colour, alpha = (alpha,), None  # a matte with depth
    else:
        colour = (components.get("y", others[0]),)
    view = spec.get_string_attribute("view") or ("" if prefix else default_view(spec))
    labels = (prefix, spec.get_string_attribute("name"), view, *prefix.split("."), "" if prefix else "rgba")
    return Choice(part, prefix, colour, alpha, tuple(filter(None, labels)), names in COLOUR_SETS[:2])


def default_view(spec: oiio.ImageSpec) -> str:
    """In a single-part stereo file, the view whose channels have no prefix."""
    return views(spec)[0] if views(spec) else ""


def views(spec: oiio.ImageSpec) -> tuple[str, ...]:
    listed = spec.getattribute("multiView") or ()
    return (listed,) if isinstance(listed, str) else tuple(listed)


def layer_names(found: list[Choice]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(choice.labels[0] for choice in found))


def _called(found: list[Choice], layer: str) -> list[Choice]:
    named = [choice for choice in found if choice.labels[0].lower() == layer.lower()]
    return named or [choice for choice in found if layer.lower() in map(str.lower, choice.labels)]


def choose(found: list[Choice], layer: str | None, prefer: str | None, where: str) -> Choice:
    listed = ", ".join(layer_names(found))
    if layer and not _called(found, layer):
        raise ReplateError(f"{where} has no layer, part or view {layer!r}; choose one of {listed}")
    found = _called(found, layer or prefer or "") or found
    best = min(map(_rank, found))
    tied = [choice for choice in found if _rank(choice) == best]
    if len({choice.prefix for choice in tied}) > 1 and not _is_named_picture(tied[0]):
        raise ReplateError(f"{where} has no main picture; choose one of {listed} with --layer")
    return tied[0]


def _is_named_picture(choice: Choice) -> bool:
    label = choice.labels[0].lower()
    return bool(PICTURE_NAMES & {*label.split("."), label.split("_")[0] if not choice.prefix else ""})


def _rank(choice: Choice) -> tuple[bool, ...]:
    """Lower is likelier to be the picture. Part 0 is where single-part readers look."""
    main = choice.is_rgb and (not choice.prefix or _is_named_picture(choice))
    return not main, not choice.is_rgb, bool(choice.prefix), not _is_named_picture(choice), choice.part > 0 and main
