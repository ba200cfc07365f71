"""The keyword credentials, and the SDKs that are used unasked. The library calls answer()."""

import atexit
import itertools
import os
import re
import threading
import time
import weakref
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from . import _native
from ._options import without_secrets

if TYPE_CHECKING:
    from ._options import Settings
    from ._providers import Answer, Provider

# A fork waits this long for a request for keys, which may hold locks or be importing an SDK.
_FORK_WAIT_S = 2
_FORK_POLL_S = 0.01
_SERVER = re.compile(r"(gs|hf)://|https?://[^/@?#*\s]+")
# A long word with letters and digits, which is not a path; or a token of the Hub.
_LIKE_A_SECRET = re.compile(r"(?<![\w+/=.~-])(?!/)(?=[\w+/=.~-]*\d)[\w+/=.~-]{20,}|hf_\w{20,}")

_numbers = itertools.count(1)
_keychains: "weakref.WeakValueDictionary[int, Keychain]" = weakref.WeakValueDictionary()
_asking: set[int] = set()  # The threads that are in answer().


class Failure(NamedTuple):
    """The extension reads it by position."""

    message: str
    may_pass: bool


def _server(name: str) -> str:
    name = name.lower()
    name = name if name.endswith("://") else name.rstrip("/")
    return name.removesuffix(":443" if name.startswith("https:") else ":80")


def _is_google(given: object) -> bool:
    return hasattr(given, "before_request") and hasattr(given, "refresh")


def _providers_in(given: Any) -> "Iterator[tuple[str, Provider]]":
    """With their servers. No message quotes a value, since any may be a secret."""
    from ._providers import Aws, Google, Token

    session = getattr(given, "_session", given)  # boto3's has botocore's inside.
    if hasattr(session, "get_credentials") and hasattr(session, "get_config_variable"):
        yield "s3://", Aws(session)
    elif _is_google(given):
        yield "gs://", Google(given)
    elif isinstance(given, Mapping):
        for name, token in given.items():
            if not isinstance(name, str) or not _SERVER.fullmatch(_server(name)):
                raise ValueError('a key of credentials must be "gs://", "hf://" or "https://HOST"')
            if not isinstance(token, str) and not callable(token):
                raise TypeError(f"a token must be a str or a function, not {type(token).__name__}")
            yield _server(name), Token(_server(name), token)
    elif not isinstance(given, list | tuple):
        raise TypeError(
            "credentials must be a boto3 or botocore Session, google-auth credentials, a dict like "
            '{"hf://": token}, a list of those or a function that returns them, not '
            + type(given).__name__
        )
    elif len(given) == 2 and _is_google(given[0]) and isinstance(given[1], str | None):
        yield "gs://", Google(*given)  # What google.auth.default() returns.
    else:
        for each in given:
            yield from _providers_in(each)


def _by_server(given: object) -> "dict[str, Provider]":
    providers: dict[str, Provider] = {}
    for server, provider in _providers_in(given):
        if providers.setdefault(server, provider) is not provider:
            raise ValueError(f"credentials has two entries for {server}")
    return providers


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:
        return False


class Keychain:
    """A loader's credentials. It lasts from loop to loop, so a role is not assumed for each."""

    def __init__(self, given: object, settings: "Settings") -> None:
        self._function = given if callable(given) else None
        self._aws = [settings.get(name, [""])[0] or None for name in ("aws_profile", "aws_region")]
        names = (*settings.get("files", ()), *settings.get("source", ()))
        self._has_secret_url = any(without_secrets(name) != name for name in names)
        made = self._function() if self._function else given
        self._begin({} if given is None else _by_server(made))

    def _begin(self, providers: "dict[str, Provider]") -> None:
        self._given = providers
        self._of_environment: dict[str, Provider] = {}
        self.number = next(_numbers)
        _keychains[self.number] = self

    def __bool__(self) -> bool:
        return bool(self._given)

    def settings(self) -> "Settings":
        """A session's profile and region. The profile gives the endpoint."""
        session = getattr(self._given.get("s3://"), "session", None)
        if session is None:
            return {}
        values = {name: session.get_config_variable(name) for name in ("profile", "region")}
        return {f"aws_{name}": [value] for name, value in values.items() if value}

    def provider(self, scheme: str, origin: str, needs_sdk: bool) -> "Provider | None":
        by_host = scheme == "https" or _server(origin) in self._given
        server = _server(origin) if by_host else f"{scheme}://"
        if server in self._given or not needs_sdk:
            return self._given.get(server)
        from ._providers import AwsOfEnvironment, GoogleOfEnvironment

        if server == "s3://" and _is_installed("botocore"):
            return self._of_environment.setdefault(server, AwsOfEnvironment(*self._aws))
        if server == "gs://" and _is_installed("google.auth"):
            return self._of_environment.setdefault(server, GoogleOfEnvironment())
        return None

    def forget_threads(self) -> None:
        for provider in (*self._given.values(), *self._of_environment.values()):
            provider.forget_threads()

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> tuple[Any, ...]:
        from ._providers import refuse_to_store_state_of, refuse_to_store_url

        if self._has_secret_url:
            refuse_to_store_url()
        if self._function:
            refuse_to_store_state_of(self._function)
        providers = {} if self._function else self._given
        return self._function, self._aws, self._has_secret_url, providers

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._function, self._aws, self._has_secret_url, providers = state
        self._begin(_by_server(self._function()) if self._function else providers)


def _describe(error: Exception) -> str:
    """An SDK may quote what a service or a command sent it."""
    text = _LIKE_A_SECRET.sub("[hidden]", " ".join(str(error).split()))
    return f"{type(error).__name__}: {ascii(text)[1:-1]:.600}"


def answer(
    number: int, scheme: str, origin: str, needs_sdk: bool, was_refused: bool
) -> "Answer | Failure | None":
    """On a thread of the library's. None leaves the server to the environment."""
    provider = None
    _asking.add(threading.get_ident())
    try:
        provider = _keychains[number].provider(scheme, origin, needs_sdk)
        if provider is None:
            return None
        with provider.lock:
            given = provider.get(was_refused)
        provider.has_answered = True
        return given
    except Exception as error:
        # The SDKs have retried already, so what has never worked is taken to be a mistake.
        return Failure(_describe(error), may_pass=bool(provider and provider.has_answered))
    finally:
        _asking.discard(threading.get_ident())


def _wait_for_answers() -> None:
    deadline = time.monotonic() + _FORK_WAIT_S
    while _asking - {threading.get_ident()} and time.monotonic() < deadline:
        time.sleep(_FORK_POLL_S)


def _forget_threads() -> None:
    if _asking:
        _asking.clear()
        for keychain in list(_keychains.values()):
            keychain.forget_threads()


os.register_at_fork(before=_wait_for_answers, after_in_child=_forget_threads)
atexit.register(_native.stop_maps)
