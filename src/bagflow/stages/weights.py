"""Download the encoder's weights."""

from bagflow.features.encoders.weights import download
from bagflow.stages.requests import Weights


def run(request: Weights, threads: int) -> None:
    download(request.target, request.name)
