"""What a network expects of its input."""

from dataclasses import dataclass

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class Transform:
    """Resize a square to `resized_px`, keep `input_px` from `offset_px` on, scale to 0-1, and normalise."""

    input_px: int = 224
    resized_px: int = 224
    offset_px: int = 0
    interpolation: str = "bilinear"
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD

    @property
    def identity(self) -> dict[str, object]:
        crop = f", to {self.resized_px} px and cropped" if self.resized_px != self.input_px else ""
        return {
            "input_px": self.input_px,
            "resize": f"{self.interpolation}, antialiased{crop}",
            "mean": self.mean,
            "std": self.std,
        }
