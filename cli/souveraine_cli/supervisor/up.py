"""The order in which `souveraine up` starts and stops things."""

import contextlib
import gc
import signal
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from souveraine.errors import Invalid
from souveraine.local.programs import announce, ensure_program
from souveraine.runtime.logs import configure_logs
from souveraine.settings import Settings, load_settings
from souveraine.settings.bifrost import BifrostSettings
from souveraine.settings.cluster import setting_of
from souveraine_cli.common.addresses import LOOPBACK, free_port, gateway_url, healthy, listening, require_free
from souveraine_cli.installation import run_state
from souveraine_cli.installation.operator_link import offer_link
from souveraine_cli.installation.secret_files import (
    ensure_secrets,
    new_secret,
    purpose_named,
    secret_file,
    unconfigured_passwords,
)
from souveraine_cli.supervisor import brokers, services
from souveraine_cli.supervisor.child import CAN_FORK, STOP_SIGNALS, PythonChild
from souveraine_cli.supervisor.monitor import ProcessMonitor, exit_on_signal
from souveraine_cli.supervisor.process_group import ProcessGroup
from souveraine_cli.supervisor.starter_keeper import StarterKeeper, starter_applies

# Each stage is forked as soon as the imports that it shares with later ones are loaded.
_START_ORDER = (
    (("souveraine.runtime.service", "souveraine.runtime.rpc"), ("memfs",)),
    (("souveraine.core.backend",), ("bifrost",)),
    (
        (
            "souveraine.core.forgetting",
            "souveraine.core.prompt.builder",
            "souveraine.core.run_lifecycle",
            "souveraine.core.search",
            "souveraine.core.worker_rpc",
        ),
        ("gateway",),
    ),
    (("souveraine_consciousness.pass_runner.worker",), services.WORKERS),
)
# Callers go before what they call, so that work in flight can finish.
_STOP_ORDER = (("gateway", *services.WORKERS), ("memfs", "bifrost"), ("nats", "redis", "ollama"))


def up(data_dir: Path | None, host: str | None, port: int | None) -> None:
    _become_supervisor()
    settings = load_settings(data_dir)
    require_enabled(settings)
    with (
        run_state.claim(settings.data_dir) as lock,
        contextlib.closing(ProcessGroup(remove=run_state.run_files(settings.data_dir), hold=[lock])) as group,
        _supervised(ProcessMonitor(settings.data_dir, group), settings) as monitor,
    ):
        # Read again, now that whatever a killed run left behind is gone.
        _start(monitor, data_dir, services.settings_with_flags("gateway", data_dir, host, port))


def serve_bifrost_with_starter(given: Settings) -> None:
    """Runs `serve bifrost` when no provider is set, with a starter model of its own as under `up`."""
    _become_supervisor()
    configure_logs("bifrost", given.server.log_level)
    given.cluster.for_service("bifrost")  # Checks its secrets before anything starts.
    with (
        tempfile.TemporaryDirectory() as scratch,
        contextlib.closing(ProcessGroup()) as group,
        _supervised(ProcessMonitor(Path(scratch), group), given) as monitor,
    ):
        chosen = StarterKeeper(monitor, given.starter, Path(scratch)).sections()
        bifrost = BifrostSettings(**given.bifrost.model_dump(exclude_unset=True) | chosen["bifrost"])
        starter = given.starter.model_copy(update=chosen["starter"])
        settings = given.model_copy(update={"bifrost": bifrost, "starter": starter})
        monitor.start(PythonChild("bifrost", partial(services.run, "bifrost", settings)))


def _become_supervisor() -> None:
    gc.disable()  # Freed gaps in pages that the children share would be filled, and so copied, by each.
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN or number != signal.SIGHUP:  # Honour `nohup`.
            signal.signal(number, exit_on_signal)


@contextlib.contextmanager
def _supervised(monitor: ProcessMonitor, settings: Settings) -> Iterator[ProcessMonitor]:
    """The block starts the children. They are then kept running until a signal comes."""
    try:
        yield monitor
        gc.enable()
        monitor.keep_running()
    finally:
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        monitor.stop(_STOP_ORDER, grace_seconds=settings.cluster.drain_seconds + 3)


def require_enabled(settings: Settings) -> None:
    if not settings.server.enabled:
        raise Invalid("server.enabled is false in the settings, so the server does not start")


def download_missing(settings: Settings) -> None:
    for name in brokers.needed(settings):
        ensure_program(brokers.PROGRAMS[name])


def _try_store(settings: Settings) -> None:
    """Fails if the store does not answer. The services would wait for it, but `up` should say so at once."""
    from souveraine.store import open_store

    with open_store(settings):
        pass


def _start(monitor: ProcessMonitor, data_dir: Path | None, given: Settings) -> None:
    configure_logs("up", given.server.log_level)
    require_free(given.server.host, given.server.port)
    file = given.data_dir / "server/database.sqlite3"
    if given.store.url or not (file.exists() and file.stat().st_size):
        _share(["souveraine.store"])
        monitor.run_to_end(PythonChild("store", partial(_try_store, given)))
    # In a child, since the downloaders start threads and are large.
    monitor.run_to_end(PythonChild("downloads", partial(download_missing, given)))

    ports = {name: free_port() for name in brokers.needed(given)}
    chosen = {"server": {"bind": given.server.bind}, "cluster": _cluster(given, ports)}
    run_state.write_runtime(given.data_dir, chosen)
    keeper = None
    if starter_applies(given):
        keeper = StarterKeeper(monitor, given.starter, given.data_dir / "server")
        chosen |= keeper.sections()
    settings = load_settings(data_dir, **chosen)

    for name, port in ports.items():
        secret = settings.cluster.read_secret(purpose_named(name))
        monitor.start(brokers.broker_child(name, port, secret, given.data_dir / "server"))
    runners = _runners(settings)
    for shared, names in _START_ORDER:
        _share(shared)
        monitor.wait_until(lambda: all(map(listening, ports.values())))
        monitor.start(*(PythonChild(name, runners[name]) for name in names))
    if sys.stderr.isatty():
        # A link is shown once it works, which is also while the starter model is still being fetched.
        monitor.wait_until(lambda: bool(keeper and keeper.stage != "off") or healthy(settings.server))
    monitor.start_once(offer := PythonChild("link", partial(offer_link, settings)))
    offer.wait()
    monitor.wait_until(lambda: healthy(settings.server))
    announce(f"Souveraine is ready at {gateway_url(settings.server)}, with its data in {settings.data_dir}")


def _share(modules: Iterable[str]) -> None:
    """Imports here what the children that are forked later would each import for themselves."""
    for module in modules if CAN_FORK else ():
        services.load(module)


def _runners(settings: Settings) -> dict[str, Callable[[], None]]:
    """Each service's main function. The gateway takes `telemetry.listen` and relays the others' metrics."""
    runners: dict[str, Callable[[], None]] = {}
    siblings: dict[str, str] = {}
    for name in [name for name in services.MODULES if name != "gateway"]:
        siblings[name] = settings.telemetry.listen and f"{LOOPBACK}:{free_port()}"
        own = settings.telemetry.model_copy(update={"listen": siblings[name]})
        runners[name] = partial(services.run, name, settings.model_copy(update={"telemetry": own}))
    return runners | {"gateway": partial(services.run, "gateway", settings, siblings)}


def _cluster(given: Settings, broker_ports: dict[str, int]) -> dict[str, Any]:
    """Chooses the cluster settings that the operator did not set: addresses and passwords."""
    cluster, named = given.cluster, given.cluster.model_fields_set
    chosen: dict[str, Any] = {
        f"{name}_url": f"{name}://{LOOPBACK}:{port}" for name, port in broker_ports.items()
    }
    chosen |= {setting_of(purpose): new_secret() for purpose in unconfigured_passwords(cluster)}
    ensure_secrets(given)
    if not cluster.secret:
        chosen["secret_file"] = str(
            (cluster.secret_file or secret_file(given.data_dir, "operator")).absolute()
        )
    if "bifrost_address" not in named:
        listen = cluster.bifrost_listen if "bifrost_listen" in named else f"{LOOPBACK}:{free_port()}"
        chosen |= {"bifrost_listen": listen, "bifrost_address": listen}
    if "memfs_addresses" not in named:
        listen = cluster.memfs_listen if "memfs_listen" in named else f"{LOOPBACK}:{free_port()}"
        chosen |= {"memfs_listen": listen, "memfs_addresses": [listen]}
    return chosen
