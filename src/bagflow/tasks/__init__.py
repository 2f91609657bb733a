"""What a model predicts. One file for each kind of outcome."""

from typing import Annotated

from pydantic import Field

from bagflow.tasks.base import Calibration, Task
from bagflow.tasks.classification import Classification
from bagflow.tasks.ordinal import Ordinal
from bagflow.tasks.regression import Regression
from bagflow.tasks.survival import Survival

__all__ = ["AnyTask", "Calibration", "Classification", "Ordinal", "Regression", "Survival", "Task"]

AnyTask = Annotated[Classification | Ordinal | Regression | Survival, Field(discriminator="kind")]
"""The type of a field that holds a task. A new task is added here."""
