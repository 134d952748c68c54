"""`identity show`, `sign` and `verify`."""

from typing import Annotated

import typer

from souveraine.domain.identity import glyph, parse_public_key, signature_is_valid
from souveraine.errors import Invalid, SouveraineError
from souveraine_cli.commands.options import AgentOption, AsJson, DataDir, Key, Url, User, with_api
from souveraine_cli.common.api import Api, connect
from souveraine_cli.common.output import plain_line, print_json

app = typer.Typer(help="Show an agent's key, sign with it, and check signatures.", no_args_is_help=True)

PublicKey = Annotated[
    str | None,
    typer.Option("--public-key", help="Any key, in place of an agent. Needs no server.", metavar="HEX"),
]
Message = Annotated[str, typer.Option("--message", "-m", metavar="TEXT")]


@app.command()
def show(
    agent: AgentOption = None,
    public_key: PublicKey = None,
    as_json: AsJson = False,
    data_dir: DataDir = None,
    url: Url = None,
    key: Key = None,
    user: User = None,
) -> None:
    """Print a public key and its glyph."""
    shown = _public_key(public_key, agent, data_dir, url, key, user).hex()
    if as_json:
        print_json({"public_key": shown, "glyph": glyph(shown)})
    else:
        print(f"public key: {shown}\nglyph:      {glyph(shown)}")


@app.command()
@with_api
def sign(api: Api, message: Message, agent: AgentOption = None, as_json: AsJson = False) -> None:
    """Print the agent's Ed25519 signature of a message, in hex."""
    signed = api.request("POST", f"{api.chosen_agent_path(agent)}/identity/sign", json={"message": message})
    if as_json:
        print_json(signed)
    else:
        print(plain_line(signed["signature"]))


@app.command()
def verify(
    message: Message,
    signature: Annotated[str, typer.Option("--signature", metavar="HEX")],
    agent: AgentOption = None,
    public_key: PublicKey = None,
    data_dir: DataDir = None,
    url: Url = None,
    key: Key = None,
    user: User = None,
) -> None:
    """Check a signature. The exit code is 0 only if it is good."""
    signer = _public_key(public_key, agent, data_dir, url, key, user)
    if not signature_is_valid(signer, message, signature):
        raise SouveraineError(f"invalid signature: {signer.hex()} did not sign this message")
    print(f"Valid signature by {signer.hex()} {glyph(signer.hex())}")


def _public_key(
    given: str | None, agent: str | None, data_dir: DataDir, url: Url, key: Key, user: User
) -> bytes:
    if given is None:
        api = connect(data_dir, url, key, user)
        given = api.get(f"{api.chosen_agent_path(agent)}/identity")["public_key"]
    elif agent is not None:
        raise Invalid("give --agent or --public-key, not both")
    return parse_public_key(given)
