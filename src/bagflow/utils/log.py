"""Where bagflow's messages go when it runs as a command. As a library it leaves logging to the caller."""

import logging
import sys

from bagflow.utils.status import StatusHandler


def log_to_terminal() -> None:
    logger = logging.getLogger("bagflow")
    logger.handlers = [logging.StreamHandler(sys.stdout), StatusHandler()]
    logger.setLevel(logging.INFO)
