"""The embedding models: the default, fastembed's, or a server's. Their methods block, and import lazily."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

from souveraine.errors import Unavailable
from souveraine.local.huggingface import download_top_files
from souveraine.local.programs import announce, cache_dir, fill_once
from souveraine.settings.memfs import DEFAULT_EMBEDDING, MemfsSettings

PROBES = ("The committee postponed its annual budget vote.", "Green turtles nest on warm sandy beaches.")
"""Two sentences with nothing in common. Changing them makes every index embed anew."""
_ENDPOINT_SECONDS = 30

Report = Callable[[str, str], None]
"""Takes a state and a detail."""


class Model(Protocol):
    def load(self, report: Report) -> None: ...

    def embed(self, texts: Sequence[str], *, query: bool) -> list[Any]:
        """The vectors of `PROBES`, then of the texts."""


def model_for(settings: MemfsSettings) -> Model:
    if settings.embedding_url:
        return EndpointModel(settings)
    return DefaultModel() if settings.embedding == DEFAULT_EMBEDDING else FastembedModel(settings.embedding)


class DefaultModel:
    def load(self, report: Report) -> None:
        from souveraine_memfs.search import bert

        def fill(folder: Path) -> None:
            _download(DEFAULT_EMBEDDING, [bert.WEIGHTS, bert.VOCABULARY], folder, report)
            bert.convert(folder)

        home = fill_once(cache_dir() / "embedders" / f"{DEFAULT_EMBEDDING}-int8", fill)
        report("loading", "")
        self._bert = bert.Bert(home)
        self._probes = [self._bert.embed(text) for text in PROBES]

    def embed(self, texts: Sequence[str], *, query: bool) -> list[Any]:
        return [*self._probes, *map(self._bert.embed, texts)]


class FastembedModel:
    def __init__(self, name: str) -> None:
        self._name = name

    def load(self, report: Report) -> None:
        os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
        from fastembed import TextEmbedding

        known = {each["model"].lower(): each for each in TextEmbedding.list_supported_models()}
        if not (model := known.get(self._name.lower())) or not (source := model["sources"]["hf"]):
            raise Unavailable(f"fastembed has no model {self._name}; for a server's, set memfs.embedding_url")
        weights = [model["model_file"], *model["additional_files"]]
        home = cache_dir() / "embedders" / model["model"]
        fill_once(home, lambda folder: _download(source, weights, folder, report))
        report("loading", "")
        # With one thread it runs in its caller's, at its caller's priority.
        self._model = TextEmbedding(self._name, str(home), threads=1, specific_model_path=str(home))
        self._probes = list(self._model.embed(PROBES, batch_size=1))

    def embed(self, texts: Sequence[str], *, query: bool) -> list[Any]:
        # One at a time: padding wastes work, and would let a vector depend on the rest of its batch.
        embed = self._model.query_embed if query else self._model.passage_embed
        return [*self._probes, *embed(texts, batch_size=1)]


def _download(source: str, weights: Sequence[str], folder: Path, report: Report) -> None:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    class NoBar(tqdm):
        def display(self, *_: object, **__: object) -> None:
            """A bar would garble the log that the services share."""

    class Progress(NoBar):
        received = 0.0
        tenths = 0

        def update(self, n: float | None = 1) -> None:
            self.received += n or 0
            if self.total and (tenths := int(10 * self.received / self.total)) > self.tenths:
                self.tenths = tenths
                progress = f"{10 * tenths}% of {self.total / 1e6:.0f} MB"
                report("downloading", progress)
                announce(f"Downloading {source}: {progress}")

    report("downloading", "")
    announce(f"Downloading the embedding model {source} once from huggingface.co into {folder}")
    for name in weights:
        hf_hub_download(source, name, local_dir=folder, tqdm_class=Progress)
    download_top_files(source, (".json",), folder, tqdm_class=NoBar)


class EndpointModel:
    """An OpenAI-compatible server. It may swap its model at any time, so each call has the probes too."""

    def __init__(self, settings: MemfsSettings) -> None:
        self._settings = settings

    def load(self, report: Report) -> None:
        import httpx

        url, key = httpx.URL(self._settings.embedding_url or ""), self._settings.embedding_api_key
        self._client = httpx.Client(
            base_url=url.copy_with(path="/v1") if url.path == "/" else url,
            headers={"Authorization": f"Bearer {key.get_secret_value()}"} if key else {},
            timeout=_ENDPOINT_SECONDS,
            trust_env=url.scheme == "https",
        )

    def embed(self, texts: Sequence[str], *, query: bool) -> list[Any]:
        inputs = [*PROBES, *texts]
        response = self._client.post("embeddings", json={"model": self._settings.embedding, "input": inputs})
        if not response.is_success:
            # Its own words may quote the key or another user's text.
            raise Unavailable(f"memfs.embedding_url answered {response.status_code} {response.reason_phrase}")
        data = sorted(response.json()["data"], key=lambda item: item.get("index", 0))
        if len(data) != len(inputs):
            raise Unavailable(f"memfs.embedding_url gave {len(data)} vectors for {len(inputs)} texts")
        return [item["embedding"] for item in data]
