"""`up`, `serve`, `link` and `status`."""

import enum
import os
from typing import Annotated

import typer

from souveraine_cli.commands.options import AsJson, DataDir
from souveraine_cli.common.output import print_json, print_remark, print_table
from souveraine_cli.supervisor import services

app = typer.Typer()

Host = Annotated[str | None, typer.Option(help="The address to listen on. Default: 127.0.0.1")]
Port = Annotated[int | None, typer.Option(help="The port to listen on. Default: 8283", min=1, max=65535)]
Service = enum.StrEnum("Service", list(services.MODULES))  # type: ignore[misc]


@app.command("server", hidden=True)
@app.command()
def up(data_dir: DataDir = None, host: Host = None, port: Port = None) -> None:
    """Run everything on this machine until it is stopped."""
    _become(services.launch_command("up", data_dir, host, port))


@app.command()
def serve(service: Service, data_dir: DataDir = None, host: Host = None, port: Port = None) -> None:
    """Run one service. Beside a running `up`, it joins that."""
    _become(services.launch_command(service.value, data_dir, host, port))


def _become(command: list[str]) -> None:
    os.execve(command[0], command, services.launch_environment())


@app.command()
def link(data_dir: DataDir = None) -> None:
    """Print a link that signs a browser in as the operator. It works once, within an hour."""
    from souveraine.settings import load_settings
    from souveraine_cli.installation.operator_link import new_link

    print(new_link(load_settings(data_dir)))
    print_remark("On another device, or behind a proxy, put the server's own address before the #.")


@app.command()
def status(data_dir: DataDir = None, as_json: AsJson = False) -> None:
    """Show what `up` is running."""
    from souveraine.settings import load_settings
    from souveraine_cli.common.addresses import gateway_url, healthy
    from souveraine_cli.installation.run_state import is_running, read_processes

    settings = load_settings(data_dir)
    running = is_running(settings.data_dir)
    processes = read_processes(settings.data_dir) if running else {}
    url = gateway_url(settings.server) if processes else None
    ready = bool(processes) and healthy(settings.server)
    if as_json:
        listed = [{"name": name, "pid": pid} for name, pid in processes.items()]
        print_json({"running": running, "healthy": ready, "url": url, "processes": listed})
    elif not running:
        print(f"Souveraine is not running in {settings.data_dir}. Start it with `souveraine up`.")
    else:
        print(f"Souveraine is ready at {url}" if ready else "Souveraine is running, but not ready yet.")
        print_table(["NAME", "PID"], processes.items())
