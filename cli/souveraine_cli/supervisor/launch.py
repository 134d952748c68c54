"""The program that `souveraine up` and `souveraine serve` exec into, once their flags are parsed."""

import json
import sys
from pathlib import Path

from souveraine.runtime.data_format import require_usable
from souveraine.settings import config_file, load_settings
from souveraine.settings.privacy import make_private
from souveraine_cli.common.output import exit_on_error
from souveraine_cli.supervisor import services


def launch(what: str, data_dir: str | None, host: str | None, port: int | None) -> None:
    folder = Path(data_dir) if data_dir else None
    require_usable(load_settings(folder).data_dir)
    make_private(config_file(folder))
    if what == "up":
        from souveraine_cli.supervisor.up import up

        up(folder, host, port)
        return
    settings = services.settings_with_flags(what, folder, host, port)
    if what == "bifrost" and settings.starter.enabled and not settings.bifrost.configured:
        from souveraine_cli.supervisor.up import serve_bifrost_with_starter

        serve_bifrost_with_starter(settings)
    else:
        services.run(what, settings)


if __name__ == "__main__":
    with exit_on_error():
        launch(sys.argv[1], **json.loads(sys.argv[2]))
