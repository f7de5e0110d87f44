"""The forward pass of timm/resnet18.a1_in1k, as one expression.

The weights are a session's tensors, named as in model.safetensors.
"""

from tensord import Expression, Session

REPOSITORY = "timm/resnet18.a1_in1k"
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


class ResNet18:
    def __init__(self, weights: Session) -> None:
        self.weights = weights

    def logits(self, pixels: Expression) -> Expression:
        """[images, 1000], from uint8 `pixels` of [images, height, width, 3]."""
        x = ((pixels.cast("float32") / 255 - MEAN) / DEVIATION).permute([0, 3, 1, 2])
        x = self.convolve(x, "conv1", "bn1", stride=2, padding=3).relu().max_pool2d(3, 2, 1)
        for number in range(1, 5):
            x = self.block(x, f"layer{number}.0", stride=1 if number == 1 else 2)
            x = self.block(x, f"layer{number}.1", stride=1)
        return x.mean([2, 3]).linear(self.weights["fc.weight"], self.weights["fc.bias"])

    def block(self, x: Expression, name: str, stride: int) -> Expression:
        y = self.convolve(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
        y = self.convolve(y, f"{name}.conv2", f"{name}.bn2")
        if stride > 1:
            x = self.convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride, padding=0)
        return (x + y).relu()

    def convolve(
        self, x: Expression, name: str, norm: str, stride: int = 1, padding: int = 1
    ) -> Expression:
        x = x.conv2d(self.weights[f"{name}.weight"], stride=stride, padding=padding)
        parts = ("running_mean", "running_var", "weight", "bias")
        mean, variance, weight, bias = (self.weights[f"{norm}.{part}"] for part in parts)
        return x.batch_norm(mean, variance, weight, bias)
