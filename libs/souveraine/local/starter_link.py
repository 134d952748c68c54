"""The two files through which bifrost asks its supervisor for the starter model, and learns how that goes."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Stage = Literal["off", "downloading", "loading", "ready", "failed"]
PREPARING = ("downloading", "loading")


@dataclass(frozen=True)
class StarterLink:
    folder: Path

    @property
    def wanted(self) -> bool:
        return (self.folder / "wanted").exists()

    def want(self, wanted: bool) -> None:
        if not wanted:
            (self.folder / "wanted").unlink(missing_ok=True)
        elif not self.wanted:
            (self.folder / "wanted").touch()

    def report(self, stage: Stage, reason: str = "") -> None:
        (self.folder / "next").write_text(f"{stage} {reason}")
        (self.folder / "next").replace(self.folder / "stage")

    def stage(self) -> tuple[str, str]:
        """How far the starter is, and why if it failed."""
        if not self.wanted:
            return "off", ""
        stage, _, reason = (self.folder / "stage").read_text().partition(" ")
        return "loading" if stage == "off" else stage, reason
