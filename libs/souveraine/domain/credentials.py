"""Masks credentials in well-known formats, so that they are not kept in an agent's memory."""

import re
from functools import cache
from importlib import import_module

MASK = "[credential]"

_DETECTORS = (
    "aws.AWSKeyDetector",
    "azure_storage_key.AzureStorageKeyDetector",
    "discord.DiscordBotTokenDetector",
    "github_token.GitHubTokenDetector",
    "gitlab_token.GitLabTokenDetector",
    "jwt.JwtTokenDetector",
    "mailchimp.MailchimpDetector",
    "openai.OpenAIDetector",
    "pypi_token.PypiTokenDetector",
    "sendgrid.SendGridDetector",
    "slack.SlackDetector",
    "square_oauth.SquareOAuthDetector",
    "stripe.StripeDetector",
    "telegram_token.TelegramBotTokenDetector",
)
"""The detectors of detect-secrets that go by a token's form. Those that guess would mask ids and hashes."""
_OTHER_TOKENS = (
    r"sk-(?:ant|or|proj|svcacct|admin|souv)-[\w-]{20}",
    r"sk-[A-Za-z0-9]{32}",
    r"github_pat_\w{22}",
    r"AIza[\w-]{35}",
    r"(?:hf|gsk|npm)_[A-Za-z0-9]{34}",
    r"xai-[A-Za-z0-9]{40}",
    r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
)
"""Formats that detect-secrets lacks, among them the keys of model providers and of this server."""
_IN_CONTEXT = re.compile(
    r"(?P<key>-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----"
    # Atomic groups, since a possessive one loses its place before Python 3.11.5.
    r"(?:(?>(?:(?!-----).){0,16384})-----END [A-Z0-9 ]{1,40}-----"
    r"|(?:(?>(?:\s|\\n)*)[A-Za-z0-9+/=]{16,}+)+))"
    r"|://[^\s:/@]{0,100}:(?P<password>[^\s/@]{1,200})@"
    r"|(?i:secret[ _-]?access[ _-]?key)[\"'\\ ]{0,4}(?:[:=]|is)[\"'\\ ]{0,4}(?P<aws>[A-Za-z0-9/+]{40})",
    re.DOTALL,
)
"""Secrets that are known by what surrounds them: a private key, a URL's password and AWS's secret key."""
_LABELLED = re.compile(
    r"(?:(?:(?P<password>pass(?:word|wd|phrase))|secret|token"
    r"|(?:api|access|secret|private)[ _-]?key|(?-i:_KEY))"
    r"[\"'*`]{0,3}[ \t]{0,4}[:=](?:\*\*)?|bearer )[ \t]{0,4}(?P<quote>[\"'`]?)"
    r"(?P<value>[^\s\"'`]{6,4096}+)(?=(?P<ends_line>[ \t]*+$)|)",
    re.IGNORECASE | re.MULTILINE,
)
_REFERENCE = re.compile(r"[$<{\[%~/.]|\w+://|[\w.]+[(\[]|[A-Z]+(_[A-Z0-9]+)+\W?$|(?i:your|example|xxx)")
"""A variable, a path, a call or a placeholder, which only says where a secret is."""
_WORD = re.compile(r"[!-~]{16,4096}")
"""Tokens are looked for in one such run at a time, which bounds the work of any pattern."""
_REST_OF_TOKEN = re.compile(r"[\w-]*", re.ASCII)
_INSIDE_A_WORD = re.compile(r"(?<!\\)[A-Za-z0-9]")


def mask(text: str, already_in: str = "") -> str:
    """The text with `MASK` in the place of each credential, except those that `already_in` holds."""

    def hidden(secret: str) -> str:
        return secret if secret in already_in else MASK

    def in_context(found: re.Match[str]) -> str:
        start, end = (at - found.start() for at in found.span(found.lastgroup or 0))
        return found[0][:start] + hidden(found[0][start:end]) + found[0][end:]

    def in_word(found: re.Match[str]) -> str:
        word = found[0]
        for token in _tokens_in(word):
            word = word.replace(token, hidden(token))
        return word

    return _WORD.sub(in_word, _IN_CONTEXT.sub(in_context, text))


def mask_labelled(text: str, *, is_code: bool) -> str:
    """Masks a value of any form behind a label such as `API_KEY=`. In code, only a quoted one.

    This guesses, so it is for another assistant's files, where people do keep their credentials.
    """

    def hidden(found: re.Match[str]) -> str:
        value, is_quoted = found["value"], bool(found["quote"])
        is_random = re.search(r"\d", value) and re.search("[A-Za-z]", value)
        is_password = found["password"] and (is_quoted or found["ends_line"] is not None)
        if _REFERENCE.match(value) or (is_code and not is_quoted) or not (is_random or is_password):
            return found[0]
        return found[0].removesuffix(value) + MASK

    return _LABELLED.sub(hidden, text)


def _tokens_in(word: str) -> list[str]:
    """Longest first. A pattern may match only a token's start, and `\\n` in JSON may come before one."""
    tokens = [
        word[found.start() : rest.end()]
        for pattern in _token_patterns()
        for found in pattern.finditer(word)
        if not (found.start() and _INSIDE_A_WORD.match(word, found.start() - 1))
        if (rest := _REST_OF_TOKEN.match(word, found.end()))
    ]
    return sorted(tokens, key=len, reverse=True)


@cache
def _token_patterns() -> list[re.Pattern[str]]:
    """Loaded on first use, since detect-secrets imports an HTTP client."""
    patterns = [re.compile("|".join(_OTHER_TOKENS), re.ASCII)]
    for module, _, name in (detector.partition(".") for detector in _DETECTORS):
        patterns += getattr(import_module(f"detect_secrets.plugins.{module}"), name).denylist
    return patterns
