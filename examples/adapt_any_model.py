"""Give a small convolutional network a trainable curvature, and train it on 200 of scikit-learn's digit images.

python examples/adapt_any_model.py
"""

import torch
from sklearn.datasets import load_digits
from torch import nn

from adapt_hf import adapt


def main() -> None:
    torch.manual_seed(0)
    pixels, digits = load_digits(return_X_y=True)
    images, labels = torch.tensor(pixels / 16).float().view(-1, 1, 8, 8), torch.tensor(digits)
    train, test = torch.randperm(len(images)).split([200, len(images) - 200])

    plain = nn.Sequential(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(144, 10))
    adapted = adapt(plain, [nn.Conv2d, nn.AvgPool2d])
    adapted(images[train])  # the first batch sets the curvature
    print(f"curvature from the data: {adapted.curvature.item():.3f}")

    for name, model in (("plain", plain), ("adapted", adapted)):
        optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
        for _ in range(100):
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(images[train]), labels[train]).backward()
            optimizer.step()
        accuracy = (model(images[test]).argmax(-1) == labels[test]).float().mean()
        print(f"{name}: {accuracy:.1%} of {len(test)} other images")
    print(f"trained curvature: {adapted.curvature.item():.3f}")


if __name__ == "__main__":
    main()
