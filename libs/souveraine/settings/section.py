from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A table of config.toml. An unknown key is an error, since it is usually a misspelt one."""

    model_config = ConfigDict(extra="forbid", frozen=True)
