from souveraine.settings.section import Section


class NetworkSettings(Section):
    allowed_hosts: tuple[str, ...] = ()
    """Names, addresses, networks or `HOST:PORT` that users may reach although they are not public."""
