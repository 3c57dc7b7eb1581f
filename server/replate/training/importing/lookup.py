"""Finds the layers of a channel map in one file."""

from replate.errors import ReplateError
from replate.media.aovs import AovFile, Channels
from replate.training.importing.channel_map import MATERIAL, ChannelMap

Found = dict[str, list[Channels]]


def find_layers(file: AovFile, channels: ChannelMap) -> Found:
    """With no view layer named, it is the only one that has them all."""
    known = file.channels | file.layers
    known = {name.lower(): where for name, where in known.items()} | known
    prefixes = [channels.view_layer] if channels.view_layer else _view_layers(file)
    wanted = channels.layer_names()
    tries = {
        prefix: {key: [_look_up(known, prefix, name) for name in names] for key, names in wanted.items()}
        for prefix in prefixes
    }
    lacks = {
        prefix: [(key, name) for key in wanted for name, at in zip(wanted[key], found[key], strict=True) if not at]
        for prefix, found in tries.items()
    }
    best = min(prefixes, key=lambda prefix: len(lacks[prefix]))
    if lacks[best]:
        raise _lacking(file, lacks[best])
    if rivals := [prefix for prefix in prefixes if not lacks[prefix] and tries[prefix] != tries[best]]:
        raise ReplateError(
            f"{file.where} has the passes in several view layers ({', '.join(filter(None, [best, *rivals]))}); "
            "choose one with view_layer in the channel map"
        )
    found = {key: [at for at in places if at] for key, places in tries[best].items()}
    for key, places in found.items():
        if key not in MATERIAL and any(len(indices) != 3 for _, indices in places):
            raise ReplateError(f"{file.where}: {key} needs three channels, which {', '.join(wanted[key])} lacks")
    return found


def _view_layers(file: AovFile) -> list[str]:
    return list(dict.fromkeys(name.rpartition(".")[0] for name in file.layers))


def _look_up(known: dict[str, Channels], prefix: str, name: str) -> Channels | None:
    spellings = [full for each in name.split("|") for full in (f"{prefix}.{each.strip()}", each.strip())]
    return next((known[full] for full in (*spellings, *map(str.lower, spellings)) if full in known), None)


def _lacking(file: AovFile, lacks: list[tuple[str, str]]) -> ReplateError:
    named = ", ".join(f"{name.replace('|', ' or ')} (for {key})" for key, name in lacks)
    shares = [key for key, _ in lacks if key in MATERIAL]
    constant = f", or give a constant such as {shares[0]} = {0.5 if shares[0] == 'roughness' else 0}" if shares else ""
    return ReplateError(
        f"{file.where} has no {named}; render it, or name another layer in the channel map{constant}. "
        f"Its layers: {', '.join(file.layers)}"
    )
