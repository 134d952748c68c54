"""Letta's blocks, which are memory files here."""

import json
from typing import Annotated

from pydantic import Field

from souveraine.core.block_labels import block_id, shown_label
from souveraine.core.letta_shapes import plain_block_json
from souveraine.domain.blocks import MANDATE_LABEL, TREE_LABEL, path_of
from souveraine.domain.frontmatter import other_fields
from souveraine.domain.ids import new_id
from souveraine.errors import Invalid
from souveraine.v1 import memfs_pb2
from souveraine.v1.memfs_pb2 import File, Frontmatter, Listing
from souveraine_gateway.schemas.common import Body, GivenName, Json, Name, Tags
from souveraine_gateway.schemas.identities import LinkedQuery

NOT_FILES = (TREE_LABEL, MANDATE_LABEL)
"""Shown as blocks, though they are no files of the agent's memory."""


class BlockLabels(Body):
    """Fields by which a client sorts and finds its blocks. They are kept in the frontmatter."""

    project_id: Name | None = None
    template_id: Name | None = None
    base_template_id: Name | None = None
    deployment_id: Name | None = None
    entity_id: Name | None = None
    template_name: Name | None = None
    is_template: bool | None = None
    preserve_on_migration: bool | None = None
    hidden: bool | None = None


_SWITCHES = ("is_template", "preserve_on_migration", "hidden")


class BlockFields(Body):
    description: str | None = None
    limit: Annotated[int, Field(ge=0, le=1_000_000_000)] | None = None
    read_only: bool | None = None
    tags: Tags | None = None
    metadata: Json | None = None

    def frontmatter(self) -> Frontmatter:
        fields = self.model_dump(include=set(BlockLabels.model_fields), exclude_unset=True)
        fields |= {} if self.metadata is None else {"metadata": self.metadata}
        return Frontmatter(
            description=self.description or None,
            read_only=self.read_only,
            limit=self.limit,
            tags=None if self.tags is None else memfs_pb2.Tags(values=self.tags),
            other=json.dumps({name: value or None for name, value in fields.items()}) if fields else None,
        )


class BlockText(BlockFields):
    label: GivenName
    value: str = ""

    def file(self) -> File:
        return File(path=path_of(self.label), body=self.value, frontmatter=self.frontmatter())


class NewBlock(BlockText, BlockLabels):
    pass


class BlockUpdate(BlockFields, BlockLabels):
    label: GivenName | None = None
    value: str | None = None


class BlockQuery(LinkedQuery):
    label: str | None = None
    label_search: str = ""
    description_search: str = ""
    value_search: str = ""
    tags: tuple[str, ...] = ()
    match_all_tags: bool = False
    templates_only: bool = False
    name: str | None = None
    """The `template_name`."""
    project_id: str | None = None
    show_hidden_blocks: bool = False
    connected_to_agents_count_eq: tuple[int, ...] = ()
    connected_to_agents_count_gt: int = -1
    connected_to_agents_count_lt: int | None = None

    def matches(self, block: Json, holders: int) -> bool:
        """All conditions but `value_search`, so that it needs no text."""
        sought = {"label": self.label_search, "description": self.description_search}
        tagged = [tag in block["tags"] for tag in self.tags] or [True]
        return (
            (block.get("is_template") or not self.templates_only)
            and (self.show_hidden_blocks or not block.get("hidden"))
            and self.name in (None, block.get("template_name"))
            and self.project_id in (None, block.get("project_id"))
            and self.label in (None, block["label"])
            and all(text.casefold() in (block[field] or "").casefold() for field, text in sought.items())
            and (all if self.match_all_tags else any)(tagged)
            and holders in (self.connected_to_agents_count_eq or [holders])
            and holders > self.connected_to_agents_count_gt
            and (self.connected_to_agents_count_lt is None or holders < self.connected_to_agents_count_lt)
        )


def shareable(label: str) -> str:
    """The label without `system/`. It must suit a path, and hide nothing that is one agent's alone."""
    label = label.removeprefix("system/")
    if label in NOT_FILES or label.lower().startswith("covenant/"):
        raise Invalid(f"the label {label} belongs to one agent, so no shared block can have it")
    if not label.isprintable() or "\\" in label or not all(part.strip(". ") for part in label.split("/")):
        raise Invalid(f"the label {label!r} cannot be part of a file's path")
    return label


def unused_block_id(agent_id: str) -> str:
    return block_id(agent_id, new_id("label"))


def agent_prefix(identifier: str) -> str:
    """The start of the id of the agent whose own block this is."""
    return "agent-" + identifier.removeprefix("block-")[:18].ljust(18)


def block_json(identifier: str, label: str, file: File) -> Json:
    fields = other_fields(file.frontmatter)
    # A file that was written by hand may use these keys for other things.
    labels = {
        name: fields[name]
        for name in BlockLabels.model_fields
        if isinstance(fields.get(name), bool if name in _SWITCHES else str)
    }
    return labels | plain_block_json(identifier, shown_label(label, file), file)


def tree_file(listing: Listing) -> File:
    lines = [entry.path + "/" * entry.is_folder for entry in listing.entries]
    body = "\n".join(lines + ["(more not shown)"] * listing.truncated)
    description = Frontmatter(description="The files in this agent's memory")
    return File(path=path_of(TREE_LABEL), body=body, frontmatter=description, protected=True)
