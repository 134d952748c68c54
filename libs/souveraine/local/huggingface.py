"""Model files from huggingface.co."""

from pathlib import Path
from typing import Any


def download_top_files(repository: str, endings: tuple[str, ...], folder: Path, **options: Any) -> None:
    """Downloads a repository's top-level files that have one of these endings.

    It asks by name and from `main`, since `snapshot_download` lists by commit, which not every mirror can do.
    """
    from huggingface_hub import hf_hub_download, list_repo_files

    for name in list_repo_files(repository):
        if "/" not in name and name.endswith(endings):
            hf_hub_download(repository, name, local_dir=folder, **options)
