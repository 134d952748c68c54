"""The address guard and the URLs of git remotes."""

from ipaddress import IPv6Address
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from souveraine.errors import Forbidden, Invalid
from souveraine.runtime.addresses import check_url, is_public
from souveraine.settings.remotes import as_url, split_credentials

PUBLIC = "93.184.216.34"


def answering(*addresses):
    async def resolve(host, port):
        return addresses

    return resolve


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "10.0.0.1", "169.254.169.254", "100.64.0.1", "0.0.0.0", "224.0.0.1", "::1", "fd00::1"],
)
async def test_one_guarded_address_refuses_a_name_unless_it_is_listed(address):
    resolve = answering(PUBLIC, address)
    with pytest.raises(Forbidden, match="allowed_hosts"):
        await check_url("https://git.example/x", ["git.example:8443"], resolve=resolve)
    for entry in ("Git.Example", "git.example:443", address):
        assert (await check_url("https://git.example/x", [entry], resolve=resolve)).addresses == (
            PUBLIC,
            address,
        )


@given(st.ip_addresses(v=4))
def test_no_ipv4_address_passes_inside_an_ipv6_one(address):
    wrapped = (f"::ffff:{address}", f"64:ff9b::{address}", IPv6Address(0x2002 << 112 | int(address) << 80))
    assert not any(is_public(str(each)) for each in wrapped)


@pytest.mark.parametrize(
    "url",
    ["/srv/x", "file:///x", "https://", "https://a b/", "https://a\\@b/", "https://a:99999/", "https://%31/"],
)
async def test_malformed_urls_are_refused(url):
    with pytest.raises(Invalid):
        await check_url(url, [], resolve=answering(PUBLIC))


@given(st.text(min_size=1))
def test_any_password_is_taken_out_of_a_remote(password):
    credentials = f"sam:{quote(password, safe='')}"
    assert split_credentials(f"https://{credentials}@git.example/x") == ("https://git.example/x", credentials)


def test_only_hosts_are_read_as_scp_style():
    assert as_url("git@git.example:me/x.git") == "ssh://git@git.example/me/x.git"
    assert as_url("http::http://git.example/x") == "http::http://git.example/x"
