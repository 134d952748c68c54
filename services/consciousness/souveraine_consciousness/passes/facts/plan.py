"""What a job has yet to do. It is stored in the task's details after every answer, so none is paid twice."""

from pydantic import BaseModel

from souveraine.domain.facts.statements import Statement
from souveraine_consciousness.common.facts.answer import FactStep


class TidyUp(BaseModel):
    unrated: list[str] = []
    """The ids of the facts that the model has yet to rate."""
    review: bool = False
    """Whether the model is to look for facts to merge or retire."""
    unreviewed: list[str] | None = None
    """The ids of the facts that it has yet to look at. None until the rating is done."""


class Plan(BaseModel):
    statements: list[Statement] = []
    """Those that the model has yet to see, the oldest first."""
    answers: int = 0
    steps: list[FactStep] = []
    """The operations of the latest answer."""
    asked: list[Statement] = []
    """The statements that it was about."""
    problems: list[str] = []
    """Why operations on the next statements failed. The model gets one chance to correct them."""
    tidy_up: TidyUp | None = None
    """None until the statements are done."""

    def take(self, steps: list[FactStep], asked: list[Statement]) -> None:
        self.answers += 1
        self.steps, self.asked = steps, asked
