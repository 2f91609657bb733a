"""How a CT volume is cut into instances."""

from typing import Any, Literal

from pydantic import Field, field_validator

from bagflow.utils.settings import Settings


class Window(Settings):
    """The Hounsfield units that run from black to white."""

    level: float
    width: float = Field(gt=0)


WINDOWS = {
    "lung": Window(level=-600, width=1500),
    "mediastinum": Window(level=50, width=350),
    "brain": Window(level=40, width=80),
    "bone": Window(level=400, width=1800),
}


class CT(Settings):
    """Instances have one physical size and one orientation in every volume, whatever its format."""

    instances: Literal["slices", "patches"] = "slices"
    """Whole axial `slices`, or square `patches` of them."""
    spacing: float | None = Field(default=None, ge=0.01, le=5)
    """Millimetres per pixel of an instance. By default 1.5 for slices and 0.75 for patches."""
    size: int | None = Field(default=None, ge=16, le=1024)
    """An instance's side in pixels. By default 256 for slices (384 mm) and 112 for patches (84 mm)."""
    step: float = Field(default=0, ge=0)
    """The least distance in millimetres between the slices that are used. 0 uses every slice."""
    window: str | Window | tuple[str | Window, ...] = "lung"
    """lung, mediastinum, brain, bone, or your own as {level: -600, width: 1500}.
    MR, PET and other values that are not Hounsfield units need your own.
    A list of three becomes the red, green and blue channels."""
    mask: Literal["auto", "lungs", "body", "none"] = "auto"
    """The encoder sees nothing outside this. `lungs` is all that the ribs enclose, consolidation included.
    auto: lungs under the lung window, else body."""
    missing_slices: Literal["refuse", "skip"] = "refuse"
    """A DICOM series with gaps is excluded. `skip` uses the slices that it has, each at its own position."""

    @field_validator("window", mode="before")
    @classmethod
    def _one_window_or_three(cls, given: Any) -> Any:
        """Check the window ahead of the union, whose message would list a failure for each member."""
        windows = []
        for window in given if isinstance(given, list | tuple) else [given]:
            if isinstance(window, dict | Window):
                windows.append(Window.model_validate(window))
            elif str(window).lower() in WINDOWS:
                windows.append(window.lower())
            else:
                raise ValueError(f"`{window}` is not {', '.join(WINDOWS)} or {{level: ..., width: ...}}")
        if len(windows) not in (1, 3):
            raise ValueError(f"give one window or three, not {len(windows)}")
        return tuple(windows) if len(windows) == 3 else windows[0]

    @property
    def windows(self) -> list[Window]:
        given = self.window if isinstance(self.window, tuple) else [self.window]
        return [WINDOWS[window] if isinstance(window, str) else window for window in given]

    @property
    def side_px(self) -> int:
        return self.size or (256 if self.instances == "slices" else 112)

    @property
    def side_mm(self) -> float:
        return self.side_px * (self.spacing or (1.5 if self.instances == "slices" else 0.75))


VALUES = {True: "Hounsfield units", False: "grey levels of pictures"}
"""By whether a scan is calibrated. Only the first are masked and windowed, so a study cannot mix them."""
