"""Where bagflow's messages go when it runs as a command. As a library it leaves logging to the caller."""

import logging
import sys


def log_to_terminal() -> None:
    logger = logging.getLogger("bagflow")
    logger.handlers = [logging.StreamHandler(sys.stdout)]
    logger.setLevel(logging.INFO)
