"""Public cohorts that put the patient in a slide's name: TCGA and Camelyon17."""

import re

_TCGA = re.compile(r"(?<![^\W_])TCGA[-._]([A-Z0-9]{2})[-._]([A-Z0-9]{4})(?![^\W_])", re.IGNORECASE)
_CAMELYON17 = re.compile(r"patient_\d+(?=_node_)")
_NORMAL_TISSUE = re.compile(r"TCGA-\w\w-\w{4}-1\d", re.IGNORECASE)


def tcga_patient(name: str) -> str:
    """Return the patient's barcode that a name holds, such as TCGA-A2-A25A, or nothing."""
    match = _TCGA.search(name)
    return f"TCGA-{match[1]}-{match[2]}".upper() if match else ""


def patient_in_name(name: str) -> str:
    """Return the patient that a TCGA or Camelyon17 name holds, or nothing."""
    match = _CAMELYON17.match(name)
    return match[0] if match else tcga_patient(name)


def is_normal_tissue(name: str) -> bool:
    """Return whether a TCGA slide is of the patient's normal tissue, whose sample types are 10 to 19."""
    return bool(_NORMAL_TISSUE.match(name))


def short_barcodes(name: str) -> set[str]:
    """Return the barcodes by which tables refer to a TCGA file: its slide's, its vial's and its sample's."""
    if not name.startswith("TCGA-"):
        return set()
    slide = name.partition(".")[0]
    return {slide, slide[:16], slide[:15], *([] if is_normal_tissue(name) else [slide[:12]])}
