"""Resizing, cropping and normalising tiles on a device, as a Transform describes."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from bagflow.features.encoders.stain import StainMap
from bagflow.features.encoders.transform import Transform


class Prepare:
    """Turns uint8 tiles (B, 3, side, side) into float32 images (B, 3, input_px, input_px)."""

    def __init__(self, transform: Transform, device: torch.device) -> None:
        self.transform = transform
        # Whole images, since broadcasting over three interleaved channels is six times slower.
        shape = (1, transform.input_px, transform.input_px, 3)
        self._mean, self._std = (
            (255 * torch.tensor(values, device=device)).expand(shape).contiguous().permute(0, 3, 1, 2)
            for values in (transform.mean, transform.std)
        )

    def __call__(self, images: Tensor, stain: StainMap | None = None) -> Tensor:
        resized_px, mode = self.transform.resized_px, self.transform.interpolation
        if images.device.type != "cpu":  # only the CPU resizes uint8
            images = images.float()
        images = interpolate(images, (resized_px, resized_px), mode=mode, antialias=True)
        if mode == "bicubic":  # it overshoots
            images = images.clamp(0, 255)
        kept = slice(self.transform.offset_px, self.transform.offset_px + self.transform.input_px)
        images = images[:, :, kept, kept]
        if stain:  # after resizing, so that tiles read at 40x cost no more than others
            images = stain(images.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        return images.float().sub_(self._mean).div_(self._std)

    def green(self, images: Tensor) -> Tensor:
        """Return the green of prepared images in grey levels, less its mean. Both H and E absorb green."""
        return images[:, 1] * (255 * self.transform.std[1])
