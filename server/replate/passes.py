from typing import Literal, get_args

Pass = Literal["albedo", "normal", "material", "irradiance"]

PASSES: tuple[Pass, ...] = get_args(Pass)
DATA_PASSES: tuple[Pass, ...] = ("normal", "material")  # never colour-converted
