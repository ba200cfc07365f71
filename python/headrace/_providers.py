"""Asks botocore, google-auth or the user's function for keys. The SDKs are imported on demand."""

import datetime
import os
import sys
import time
from collections.abc import Callable
from importlib import import_module
from multiprocessing.context import get_spawning_popen
from threading import Lock
from typing import Any, NamedTuple

# Narrower scopes do not allow impersonation or workload identity.
_GOOGLE_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
_SESSION_VARIABLES = ("profile", "region", "config_file", "credentials_file")
# For keys that are renewed, but do not say when they expire.
_ASSUMED_LIFE_S = 120


class Answer(NamedTuple):
    """The extension reads it by position."""

    source: str
    token: str | None
    expiry: int = 0
    key_id: str | None = None
    secret: str | None = None
    project: str | None = None


class Provider:
    """The credentials for one server. One thread at a time may get() them."""

    has_answered = False

    def __init__(self) -> None:
        self.lock = Lock()

    def get(self, was_refused: bool) -> Answer:
        raise NotImplementedError

    def forget_threads(self) -> None:
        """In a forked child, where a lock may be held by a thread that did not come along."""
        self.lock = Lock()


def _may_be_stored() -> bool:
    """A pickle may end up in a checkpoint. The one that starts a process goes through a pipe."""
    return get_spawning_popen() is None


def _refuse_to_store(what: str) -> None:
    if _may_be_stored():
        raise _unpicklable(what)


def _unpicklable(what: str) -> TypeError:
    return TypeError(
        f"a Loader with {what} in its credentials cannot be pickled; give credentials a function "
        "that makes them instead, and define it at the top of a module"
    )


def refuse_to_store_url() -> None:
    if _may_be_stored():
        raise TypeError(
            "a Loader with a login or a query in a URL cannot be pickled, since the pickle would "
            "hold that secret; save its state_dict() instead"
        )


def refuse_to_store_state_of(function: Callable[[], Any]) -> None:
    """Only a name is sure to hold no secret. A partial, a closure or a method has its values."""
    found: Any = sys.modules.get(getattr(function, "__module__", None) or "")
    for name in getattr(function, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    if found != function:
        _refuse_to_store(f"a {type(function).__name__} that may hold a secret")


def _seconds(expiry: datetime.datetime | float | None) -> int:
    if isinstance(expiry, datetime.datetime):
        return int(expiry.timestamp())
    return int(expiry or 0)


class Token(Provider):
    def __init__(self, server: str, token: str | Callable[[], Any]) -> None:
        super().__init__()
        self._server, self._token = server, token

    def get(self, was_refused: bool) -> Answer:
        given = self._token() if callable(self._token) else self._token
        token, expiry = given if isinstance(given, tuple) else (given, None)
        if not isinstance(token, str):
            raise TypeError(f"the function must return a str, not {type(token).__name__}")
        return Answer(f"credentials[{self._server!r}]", token, _seconds(expiry))

    def __reduce__(self) -> tuple[Any, ...]:
        if callable(self._token):
            refuse_to_store_state_of(self._token)
        else:
            _refuse_to_store("a token")
        return Token, (self._server, self._token)


def _kind_of(keys: Any) -> tuple[Any, ...]:
    """Tells apart keys that a session finds for itself from those that were put into it."""
    refresh = getattr(keys, "_refresh_using", None)
    role = getattr(getattr(refresh, "__self__", None), "_role_arn", None)
    return getattr(keys, "method", None), getattr(refresh, "__qualname__", None), role


class Aws(Provider):
    def __init__(self, session: Any) -> None:
        super().__init__()
        self.session = session
        self._wanted_kind: tuple[Any, ...] | None = None

    def get(self, was_refused: bool) -> Answer:
        keys = self.session.get_credentials()
        if keys is None:
            raise LookupError("botocore found none")
        if self._wanted_kind not in (None, _kind_of(keys)):
            raise LookupError(
                "the session was pickled, and finds other credentials here than it had; give "
                "credentials a function that makes the session"
            )
        frozen = keys.get_frozen_credentials()
        expiry = _seconds(getattr(keys, "_expiry_time", None))
        if not expiry and hasattr(keys, "refresh_needed"):
            expiry = int(time.time()) + _ASSUMED_LIFE_S
        source = f"botocore ({keys.method})"
        return Answer(source, frozen.token, expiry, frozen.access_key, frozen.secret_key)

    def forget_threads(self) -> None:
        keys = getattr(self.session, "_credentials", None)
        if self.lock.locked() and keys is not None and hasattr(keys, "_refresh_lock"):
            keys._refresh_lock = Lock()
        super().forget_threads()

    def __reduce__(self) -> tuple[Any, ...]:
        """A session cannot be pickled, so the copy makes one from the same settings."""
        given = self.session.instance_variables()
        variables = {name: given[name] for name in _SESSION_VARIABLES if name in given}
        keys = self.session.get_credentials()
        fixed = None
        if keys is not None and keys.method == "explicit":
            _refuse_to_store("a session that was given its keys")
            fixed = (keys.access_key, keys.secret_key, keys.token)
        return _remake_aws, (variables, fixed, self._wanted_kind or _kind_of(keys))


def _remake_aws(variables: dict[str, str], fixed: Any, kind: tuple[Any, ...]) -> Aws:
    session = import_module("botocore.session").Session()
    for name, value in variables.items():
        session.set_config_variable(name, value)
    if fixed:
        session.set_credentials(*fixed)
    made = Aws(session)
    made._wanted_kind = kind
    return made


class AwsOfEnvironment(Aws):
    """botocore's own choice, less the instance's metadata service."""

    def __init__(self, profile: str | None, region: str | None) -> None:
        super().__init__(None)
        self._profile, self._region = profile, region

    def get(self, was_refused: bool) -> Answer:
        # A session offers no other way to renew keys that it takes to be valid.
        if self.session is None or was_refused:
            session = import_module("botocore.session").Session(profile=self._profile)
            # STS needs a region, and botocore reads only AWS_DEFAULT_REGION.
            region = self._region or os.environ.get("AWS_REGION")
            region = region or session.get_config_variable("region") or "us-east-1"
            session.set_config_variable("region", region)
            # The mode "auto" asks the metadata service for the region.
            session.set_config_variable("defaults_mode", "legacy")
            session.get_component("credential_provider").remove("iam-role")
            self.session = session
        return super().get(was_refused)


def _google_transport() -> Any:
    try:
        return import_module("google.auth.transport.requests").Request()
    except ImportError:
        pool = import_module("urllib3").PoolManager()
        return import_module("google.auth.transport.urllib3").Request(pool)


class Google(Provider):
    def __init__(self, credentials: Any, project: str | None = None) -> None:
        super().__init__()
        self._credentials, self._project = credentials, project
        self._source = "google-auth"

    def get(self, was_refused: bool) -> Answer:
        if getattr(self._credentials, "requires_scopes", False):
            self._credentials = self._credentials.with_scopes(_GOOGLE_SCOPES)
        credentials = self._credentials
        if was_refused or not credentials.valid:
            credentials.refresh(_google_transport())
        # google-auth keeps it in UTC, with no zone.
        expiry = credentials.expiry and credentials.expiry.replace(tzinfo=datetime.UTC)
        project = (
            os.environ.get("GOOGLE_CLOUD_QUOTA_PROJECT")
            or getattr(credentials, "quota_project_id", None)
            or os.environ.get("GOOGLE_CLOUD_PROJECT")
            or self._project
        )
        token = credentials.token
        text = token.decode() if isinstance(token, bytes) else token
        return Answer(self._source, text, _seconds(expiry), project=project)

    def __reduce__(self) -> tuple[Any, ...]:
        _refuse_to_store("Google credentials")
        return Google, (self._credentials, self._project)


class GoogleOfEnvironment(Google):
    def __init__(self) -> None:
        super().__init__(None)

    def get(self, was_refused: bool) -> Answer:
        if self._credentials is None:
            folder = os.environ.get("CLOUDSDK_CONFIG") or os.path.expanduser("~/.config/gcloud")
            path = os.environ.get("GOOGLE_APPLICATION_CREDENTIALS") or os.path.join(
                folder, "application_default_credentials.json"
            )
            # With no file, default() would go on to the metadata service.
            os.stat(path)
            self._credentials, self._project = import_module("google.auth").default(_GOOGLE_SCOPES)
            self._source = f"the file {path}"
        return super().get(was_refused)
