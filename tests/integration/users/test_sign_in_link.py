"""The one-time link that makes a browser the operator."""

import io
import sys
from concurrent.futures import ThreadPoolExecutor

from souveraine.settings import load_settings
from souveraine_cli.installation.operator_link import new_link, offer_link


class Terminal(io.StringIO):
    def isatty(self):
        return True


def token_in(text):
    return text.partition("#/link?token=")[2].strip()


def test_a_link_leads_to_the_public_url(tmp_path):
    settings = load_settings(tmp_path, server={"public_url": "https://agents.example/"})
    assert new_link(settings).startswith("https://agents.example/#/link?token=")


def test_a_link_reaches_no_log_and_works_once_while_it_is_the_newest(new_stack, monkeypatch):
    stack = new_stack()

    def shown_in_a_terminal():
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stderr", terminal := Terminal())
            offer_link(stack.settings())
        return token_in(terminal.getvalue())

    def sign_in(token):
        return stack.http(token).post("/v1/sign-in")

    expired = shown_in_a_terminal()
    stack.sql("UPDATE sign_in_links SET expires_at = expires_at - 3601")
    assert sign_in(expired).status_code == 403
    before_the_clock_went_back = shown_in_a_terminal()
    stack.sql("UPDATE sign_in_links SET expires_at = expires_at + 86400")
    assert sign_in(before_the_clock_went_back).status_code == 403
    replaced, token = shown_in_a_terminal(), token_in(stack.cli("link").stdout)
    assert [sign_in(each).status_code for each in (replaced, None, "local")] == [403] * 3
    assert stack.http(token).get("/v1/caller").json() == {"user": "owner", "operator": False}

    with ThreadPoolExecutor(4) as pool:
        answers = sorted(pool.map(sign_in, [token] * 4), key=lambda answer: answer.status_code)
    assert [answer.status_code for answer in answers] == [200, 403, 403, 403]
    operator = stack.http(answers[0].json()["key"])
    assert operator.get("/v1/caller").json() == {"user": "owner", "operator": True}
    assert stack.http().get("/v1/caller").status_code == 401
    assert sign_in(operator.post("/v1/keys", json={"user": "owner"}).json()["key"]).status_code == 403

    assert shown_in_a_terminal() == ""
    assert f"souveraine link --data-dir {stack.data_dir}" in stack.log_text()
    assert "token=" not in stack.log_text()
