"""The files that hold one slide's features and positions."""

from pathlib import Path


def companions(path: Path) -> list[Path]:
    """List the files in neighbouring folders, in which CLAM and TRIDENT keep positions and tile sizes."""
    names = ["patches/{}.h5"]
    if path.suffix.lower() == ".pt":
        names += ["h5_files/{}.h5", "patches/{}_patches.h5"]
    beside = (path.parent.parent / name.format(path.stem) for name in names)
    return [file for file in beside if file.is_file() and file != path]
