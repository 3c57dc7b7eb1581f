"""How wrong the picture is that the judge's answers give."""

import torch
import torch.nn.functional as F
from torch import Tensor

from replate.tracking.judge import CERTAIN, TERMS

Batch = dict[str, Tensor]

GOOD_ENOUGH = 2e-3  # an error, relative to the edit, below which a case has little more to teach
CERTAINTY_SAY, REGRET_SAY, SIZE_SAY = 0.3, 0.1, 3e-4


def _shown(linear: Tensor) -> Tensor:
    return (linear.clamp(0, 2) + 0.004).sqrt()


def loss_of(answers: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    """The loss and the mean PSNR. `answers` are (B,C,H,W); the rest is known at (B,N) points."""
    answers = F.grid_sample(answers, batch["positions"][:, None], padding_mode="border", align_corners=False)
    answers = answers[:, :, 0].mT
    products = answers[..., : 2 * TERMS].unflatten(-1, (2, TERMS)) * batch["terms"][:, :, None]
    seen, edited = products.sum(-1).unbind(-1)
    nearby, inherited = answers[..., 2 * TERMS :].unbind(-1)
    truth, plate, followed = _shown(batch["truth"]), batch["plate"], batch["followed"]

    def mean(values: Tensor) -> Tensor:
        return (values * batch["weights"]).sum(1) / batch["weights"].sum(1)

    def error(picture: Tensor) -> Tensor:
        return (_shown(picture) - truth).abs().mean(-1)

    change = error(plate)
    typical, untouched = mean(change**2) / (mean(change) + 1e-6) + 0.01, (change < 1e-4) * (1 - followed)

    # Each option in turn covers some share of those before it.
    picture, *options = batch["options"][:, [2, 3, 4, 1, 0]].unbind(1)
    regret, doubt = torch.zeros_like(change), torch.zeros_like(change)
    for option, odds in zip(options, (nearby, inherited, edited, seen), strict=True):
        share, gain = odds.sigmoid(), (error(picture) - error(option)).detach()
        picture = torch.lerp(picture, option, share[..., None])
        # The picture's own gradient vanishes where the judge is sure and wrong; this one does not.
        regret = regret * (1 - share.detach()) + gain.abs() * F.softplus(-gain.sign() * odds)
        if odds is not seen:
            doubt = doubt + untouched * ((option - plate).abs().sum(-1) > 1e-3) * F.softplus(CERTAIN + odds)
    # Only certainty leaves an untouched pixel exactly as it was, and spares a tracked one the tests.
    doubt = doubt + followed * (F.softplus(CERTAIN - seen) + F.softplus(CERTAIN - products[:, :, 0, 3:].sum(-1))) / 2

    absolute, squared = mean(error(picture)), mean((_shown(picture) - truth).square().mean(-1))
    loss = (absolute / typical + squared / typical**2 + GOOD_ENOUGH).log()
    loss = loss + REGRET_SAY * mean(regret) / (absolute + GOOD_ENOUGH * typical).detach()
    loss = loss + CERTAINTY_SAY * mean(doubt) + SIZE_SAY * mean(answers.square().mean(-1))
    return loss.mean(), -10 * (squared.detach() + 1e-6).log10().mean()
