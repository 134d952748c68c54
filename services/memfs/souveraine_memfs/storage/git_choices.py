"""An agent's own git flags, copied from the store into a file beside its repository."""

import json
from pathlib import Path

from google.protobuf import json_format

from souveraine.errors import Damaged
from souveraine.settings.flags import GitFlags
from souveraine.settings.git import GitSettings
from souveraine.v1.memfs_pb2 import GitChoices
from souveraine_memfs.storage.disk import replace_file

FILE_NAME = "git.json"


def load(folder: Path) -> GitChoices | None:
    try:
        return json_format.Parse((folder / FILE_NAME).read_bytes(), GitChoices())
    except FileNotFoundError:
        return None
    except (json_format.ParseError, ValueError, PermissionError) as error:
        raise Damaged(f"{FILE_NAME} cannot be read") from error


def save(folder: Path, choices: GitChoices) -> None:
    replace_file(folder / FILE_NAME, json_format.MessageToJson(choices).encode())


def switches(server: GitSettings, choices: GitChoices | None) -> GitFlags:
    return server.for_agent(json.loads(choices.switches or "{}") if choices else {})
