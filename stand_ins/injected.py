"""Outputs of the layout model's real shape, made up so as to give a chosen number of regions."""

from types import SimpleNamespace

import torch


def model_outputs(seed, regions, pages=1, device="cpu"):
    chance = torch.Generator().manual_seed(seed)

    def random(*shape):
        return torch.rand(pages, 300, *shape, generator=chance)

    logits, masks = random(25) * 3 - 9, torch.full((pages, 300, 200, 200), -5.0)
    boxes = torch.cat([random(2), random(2) * torch.tensor([0.6, 0.12])], -1)
    # Twins and nested boxes, for the overlap rules.
    boxes[:, 1], boxes[:, 3] = boxes[:, 0] * 1.001, boxes[:, 2] * torch.tensor([1, 1, 0.5, 0.5])
    for page in range(pages):
        for query in range(regions):
            logits[page, query, int(torch.randint(25, (), generator=chance))] = (
                float(torch.rand((), generator=chance)) * 3 - 0.5
            )
            x, y, width, height = (boxes[page, query] * 200).tolist()
            rows, columns = (
                slice(max(0, int(mid - size / 2)), int(mid + size / 2) + 1) for mid, size in ((y, height), (x, width))
            )
            masks[page, query, rows, columns] = 5 if query % 7 else -5
            masks[page, query, int(y) :, int(x + width / 4) :] = -5
    outputs = {"logits": logits, "pred_boxes": boxes, "order_logits": random(300) * 8 - 4, "out_masks": masks}
    return SimpleNamespace(**{name: tensor.to(device) for name, tensor in outputs.items()})
