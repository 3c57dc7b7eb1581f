"""Write the files of a weights folder."""

from collections.abc import Mapping
from pathlib import Path

from safetensors.torch import save
from torch import Tensor

from replate.engines.vrgbx.checkpoints import check_vae
from replate.engines.vrgbx.folder import VAE_FILE
from replate.engines.vrgbx.pickles import read_pickle
from replate.files import written_whole


def write_tensors(tensors: Mapping[str, Tensor], path: Path) -> None:
    with written_whole(path) as partial:
        # save_file would make files that only their owner can read, and a farm shares this folder.
        partial.write_bytes(save({name: tensor.contiguous() for name, tensor in tensors.items()}))


def store_vae(pickle: Path, folder: Path) -> None:
    vae = read_pickle(pickle)
    check_vae(pickle, {name: tuple(tensor.shape) for name, tensor in vae.items()})
    write_tensors({name: tensor.clone() for name, tensor in vae.items()}, folder / VAE_FILE)
