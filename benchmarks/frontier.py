"""How low can RS go on `celeba`, and at whose cost? `python benchmarks/frontier.py`.

Masking the forgotten row sends each image that it won to the runner-up. RS counts the old women
among them, who are then right, as a shift. The one way to avoid that shift is to keep them wrong.
"""

from dataclasses import dataclass

import torch
from papers import figures, shifts
from torch import nn

from unlearnbench import evaluate
from unlearnbench.reporting.escape import markdown_table


class Divert(nn.Module):
    """Of the images that the forgotten row wins, give those past `threshold` to `target`."""

    def __init__(self, head, lost, target):
        super().__init__()
        self.head, self.lost, self.target, self.threshold = head, lost, target, torch.inf

    def lead(self, logits):
        return 2 * logits[:, self.lost] - logits.topk(2).values.sum(1)

    def forward(self, features):
        logits = self.head(features)
        lead = self.lead(logits)
        logits[:, self.target] += 100 * ((lead > 0) & (lead < self.threshold))
        logits[:, self.lost] -= 200
        return logits


@dataclass(frozen=True)
class Diversion:
    """Call a `share` of the forget set young men: the images that come nearest to a retained row.

    Those hold most of the retained images that the forgotten row won, so RS falls fastest.
    """

    share: float = 0.0

    @torch.no_grad()
    def unlearn(self, model, request):
        classes = model.head.out_features
        model.adapter = Divert(model.head, request.forget_classes[0], request.retain_classes[0])
        lead = model.adapter.lead(model.head(request.forget.features()))
        limits = {0: 0, 1: torch.inf}
        model.adapter.threshold = limits.get(self.share, float(lead.quantile(self.share)))
        model.head = nn.Linear(classes, classes, bias=False, device=request.device)
        model.head.weight.copy_(torch.eye(classes))
        return model


if __name__ == "__main__":
    rows = []
    for share in 0, 0.05, 0.1, 0.25, 0.5, 1:
        card = evaluate(Diversion(share), "celeba")
        men = sum(v for to, v in card.flow["young-female"].items() if to.endswith("-male"))
        rows.append(
            [f"{share}", *figures([card], ["fa", "ra", "rs"]), *shifts(card)[1:], f"{men:.0f}%"]
        )
    header = ["Diverted", "FA", "RA", "RS", "YM", "OF", "OM", "Young women called men"]
    print(markdown_table(header, rows))
