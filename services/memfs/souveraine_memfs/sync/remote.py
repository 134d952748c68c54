"""An agent's git remote: its URL, its credentials, and running `git` against it safely."""

import asyncio
import base64
import hmac
import json
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat

from souveraine.errors import Invalid, Unavailable
from souveraine.runtime.addresses import Destination, check_url, is_allowed
from souveraine.runtime.secrets import unseal
from souveraine.settings import Settings
from souveraine.settings.remotes import as_url, split_credentials
from souveraine_memfs.storage import git_program
from souveraine_memfs.storage.disk import create_file
from souveraine_memfs.storage.keys import Key
from souveraine_memfs.storage.repository import Repo

REMOTE_SECONDS = 300
_CONFIG = {
    "advice.pushUpdateRejected": "false",
    "fetch.fsckObjects": "true",
    "fetch.unpackLimit": "1",
    "http.followRedirects": "false",
    "http.lowSpeedLimit": "100",
    "http.lowSpeedTime": "60",
}


@dataclass(frozen=True)
class Remote:
    url: str
    credentials: str = field(repr=False)
    trusted: bool
    """An operator chose it, so it may be anywhere and is offered the server's SSH key."""


def remote_url(repo: Repo) -> str:
    return (repo.switches.remote_template or "").replace("{agent_id}", repo.address.owner_id)


def remote_of(repo: Repo, settings: Settings) -> Remote:
    url, choices = remote_url(repo), repo.choices
    if not url:
        raise Invalid("this agent has no remote; set memory.remote_template, or git.remote_template")
    if choices is None or "remote_template" not in json.loads(choices.switches or "{}"):
        return Remote(url, split_credentials(settings.git.remote_template or "").credentials, trusted=True)
    sealed = choices.sealed_credentials
    return Remote(url, sealed and unseal(settings, sealed, "git"), choices.remote_by_operator)


def ssh_key(key: Key) -> Ed25519PrivateKey:
    """The agent's SSH key. It is derived, so that no message signed by the agent can serve to log in."""
    seed = hmac.digest(key.private.private_bytes_raw(), b"souveraine ssh", "sha256")
    return Ed25519PrivateKey.from_private_bytes(seed)


def ssh_public_key(key: Key) -> str:
    return ssh_key(key).public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()


async def run_against_remote(
    remote: Remote, key: Key, settings: Settings, scratch: Path, *command: str
) -> None:
    """Runs a command that talks to the remote, in the repository `scratch`."""
    config = dict(_CONFIG)
    if settings.git.ca_file:
        config["http.sslCAInfo"] = str(settings.git.ca_file.expanduser().absolute())
    user, _, password = map(unquote, remote.credentials.partition(":"))
    basic = base64.b64encode(f"{user}:{password}".encode()).decode()
    if remote.credentials:
        config["http.extraHeader"] = f"Authorization: Basic {basic}"
    pinned = None if remote.trusted else await _checked(remote.url, settings)
    if pinned and pinned.host not in pinned.addresses:
        addresses = ",".join(f"[{each}]" if ":" in each else each for each in pinned.addresses)
        config["http.curloptResolve"] = f"{pinned.host}:{pinned.port}:{addresses}"
    env = git_program.environment(
        config,
        GIT_ALLOW_PROTOCOL="https:http:ssh:file" if remote.trusted else "https:http:ssh",
        GIT_SSH_COMMAND=await asyncio.to_thread(_ssh_command, key, settings, scratch, pinned),
        GIT_SSH_VARIANT="ssh",
    )
    try:
        async with asyncio.timeout(REMOTE_SECONDS):
            await git_program.run(scratch, *command, env=env)
    except TimeoutError:
        raise Unavailable(f"the remote did not finish in {REMOTE_SECONDS} seconds") from None
    except git_program.GitFailed as error:
        # A server's own error text may repeat what it was sent.
        redacted = str(error).replace(basic, "***").replace(password or user or basic, "***")
        raise git_program.GitFailed(redacted) from None


async def _checked(remote: str, settings: Settings) -> Destination:
    url, allowed = as_url(remote), settings.network.allowed_hosts
    if not url.isascii():
        raise Invalid("write the remote's URL in ASCII, with xn-- for its host and % for its path")
    destination = await check_url(url, allowed, schemes=("https", "http", "ssh"))
    if url.lower().startswith("http:") and not is_allowed(destination.host, destination.port, allowed):
        raise Invalid("a remote needs https://, unless its host is in network.allowed_hosts")
    return destination


def _ssh_command(key: Key, settings: Settings, scratch: Path, pinned: Destination | None) -> str:
    identity = None if pinned else settings.git.ssh_key_file
    if identity is None:
        identity = scratch / "ssh-key"
        text = ssh_key(key).private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
        create_file(identity, text, 0o600)
    known_hosts = settings.git.known_hosts_file or settings.data_dir / "known_hosts"
    options = [
        "BatchMode=yes",
        "ConnectTimeout=20",
        "IdentitiesOnly=yes",
        "PreferredAuthentications=publickey",
        "StrictHostKeyChecking=yes",
        "UpdateHostKeys=no",
        f'IdentityFile="{identity.expanduser().absolute()}"',
        f'UserKnownHostsFile="{known_hosts.expanduser().absolute()}"',
    ]
    if pinned:
        # ssh takes one address, and IPv4 is the likelier to be routed.
        address = min(pinned.addresses, key=lambda each: ":" in each)
        alias = pinned.host if pinned.port == 22 else f"[{pinned.host}]:{pinned.port}"
        options += [f"HostName={address}", f"Port={pinned.port}", f"HostKeyAlias={alias}"]
    return shlex.join(["ssh", "-F", "none", *(f"-o{option}" for option in options)])
