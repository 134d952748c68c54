"""The list of skills."""

from souveraine.prompt.section import Section, Sources, tagged


def _skills(sources: Sources) -> str:
    lines = (f"- {s.name} ({s.location}): {s.description}" for s in sources.request.client_skills)
    return tagged("skills", "\n".join(lines))


SKILLS = Section(_skills)
