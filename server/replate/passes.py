from typing import Literal, get_args

Pass = Literal["albedo", "normal", "material", "irradiance"]
OutputPass = Literal[Pass, "residual"]

PASSES: tuple[Pass, ...] = get_args(Pass)
OUTPUT_PASSES: tuple[OutputPass, ...] = get_args(OutputPass)
DATA_PASSES: tuple[Pass, ...] = ("normal", "material")  # never colour-converted
MASKS = ("matte", "confidence")  # the one-channel sequences of an edit
