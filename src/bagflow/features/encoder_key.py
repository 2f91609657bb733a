"""The part of a feature store's name that comes from the encoder."""

from bagflow.features.encoders.presets import RESNETS
from bagflow.features.encoders.weights import SHA256, model_files
from bagflow.features.fingerprints import Fingerprints
from bagflow.features.settings import EncoderSettings
from bagflow.utils.files import digest


def encoder_key(settings: EncoderSettings, fingerprints: Fingerprints) -> tuple[str, ...]:
    """Return what names the encoder and the stain normalisation.

    A download is known by its name alone. If it changes upstream, `collect` refuses the mixture.
    """
    if settings.weights is None:
        weights = (SHA256,) if settings.name in RESNETS else ()
    else:
        weights = (fingerprints.of(model_files(settings.weights.expanduser())).content,)
    stain = () if settings.stain == "none" else (digest(settings.stain_identity),)
    return settings.name, *weights, *stain
