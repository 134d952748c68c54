"""A skill as JSON."""

from souveraine.domain.skills import Skill
from souveraine_gateway.schemas.common import Json


def skill_json(skill: Skill) -> Json:
    shown = ("name", "tier", "path", "description", "when_to_use", "tools")
    return {field: getattr(skill, field) for field in shown}
