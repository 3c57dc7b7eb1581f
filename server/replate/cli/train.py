"""`replate train`: make weights of your own."""

from typing import Annotated

from typer import Option, Typer, echo

from replate.cli import train_vrgbx
from replate.cli.counter import counter
from replate.cli.train_vrgbx import Data, Output, Seed

app = Typer(help="Train weights of your own.", no_args_is_help=True, rich_markup_mode=None)
app.command("inverse", help="Train V-RGBX's RGB→X renderer. Use the result with --weights DIR.")(train_vrgbx.renderer)
app.command("forward", help="Train V-RGBX's X→RGB renderer. Use the result with --weights DIR.")(train_vrgbx.renderer)
app.command()(train_vrgbx.vae)


@app.command()
def lite(
    data: Data,
    output: Output,
    steps: Annotated[int, Option(min=1, metavar="N", help="Optimiser steps.")] = 5000,
    batch: Annotated[int, Option(min=1, metavar="N", help="Pictures in a step.")] = 4,
    learning_rate: Annotated[float, Option(min=0, max=1, metavar="RATE", help="At its peak.")] = 8e-4,
    seed: Seed = 1,
    start_from: Annotated[
        str | None, Option(metavar="DIR", help="Fine-tune this weights folder, or `shipped` for replate's own head.")
    ] = None,
) -> None:
    """Train lite's RGB→X head, on a CUDA GPU if there is one. Use the result with --weights DIR."""
    from replate.training.dataset import read_recipe

    for root in data:
        read_recipe(root)  # before the slow imports

    import torch

    from replate.training.lite import Plan, train

    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    plan = Plan(steps, batch, learning_rate, seed, start_from)
    with counter("Step", steps) as show:
        scores = train(data, output, plan, device, lambda done, loss: show(done, f"loss {loss:.3f}"))
    figures = ", ".join(f"{name} {figure:.1f} dB" for name, figure in scores.items())
    echo(f"Wrote {output}. Held-out scenes: {figures or 'none in this data set'}.")
