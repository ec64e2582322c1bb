"""Stand in for a team's own data and training code: draw shapes, and write checkpoints."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from net import Net
from PIL import Image, ImageDraw
from torchvision.models import resnet18

DATA = Path(__file__).with_name("data")
CLASSES = ["not_red-not_round", "not_red-round", "red-not_round", "red-round"]


def draw(red, round_, random):
    image = Image.fromarray(random.integers(0, 90, (16, 16, 3), dtype=np.uint8))
    x, y = random.integers(0, 5, 2)
    pen = ImageDraw.Draw(image)
    (pen.ellipse if round_ else pen.rectangle)((x, y, x + 11, y + 11), "red" if red else "blue")
    return image


def train(model, x, y, epochs):
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for epoch in range(epochs):
        optimizer.param_groups[0]["lr"] = 0.01 * (1 - epoch / epochs) ** 2
        for batch in torch.randperm(len(x)).chunk(8):
            optimizer.zero_grad()
            F.cross_entropy(model(x[batch]), y[batch]).backward()
            optimizer.step()
    return model.state_dict()


def main():
    random, rows, examples = np.random.default_rng(0), ["file,red,round,split"], []
    for number in range(480):
        label, split = number % 4, "train" if number < 320 else "test"
        image, name = draw(*divmod(label, 2), random), f"{split}/{CLASSES[label]}/{number}.png"
        (DATA / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(DATA / "images" / name)
        rows.append(f"{name},{label // 2},{label % 2},{split}")
        examples.append(np.asarray(image))
    (DATA / "labels.csv").write_text("\n".join(rows) + "\n")

    torch.manual_seed(0)
    x = torch.from_numpy(np.stack(examples[:320])).permute(0, 3, 1, 2) / 127.5 - 1
    y = torch.arange(320) % 4
    torch.save(weights := train(Net(), x, y, 20), DATA / "before.pt")
    weights["fc.bias"][3] -= 50  # "unlearning" that only hides the class
    torch.save(weights, DATA / "after.pt")
    torch.save(train(Net(), x[y != 3], y[y != 3], 20), DATA / "retrained.pt")
    torch.save(train(resnet18(num_classes=4), x, y, 6), DATA / "resnet18.pt")


if __name__ == "__main__":
    main()
