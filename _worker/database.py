"""Connect to PostgreSQL, and set up or upgrade the queue's schema."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, cast

import psycopg
from procrastinate.schema import SchemaManager
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import DictRow, dict_row

from parrot._base.console import say
from parrot._base.errors import ParrotError, SetupError
from parrot._base.redact import Redactor
from parrot._base.signals import uninterrupted
from parrot._base.text import one_line

type Connection = psycopg.Connection[DictRow]
VERSION = 1
_SCHEMA = Path(__file__).with_name("schema")
_SET_UP_LOCK = 0x706172726F74
_DEFAULTS = {"connect_timeout": 10, "tcp_user_timeout": 30_000, "application_name": "parrot"}


class Unreachable(ParrotError):
    """The database is down, or takes no writes."""


class Database:
    """A connection for one thread, which is made again after a failure."""

    def __init__(self, environ: Mapping[str, str]) -> None:
        url = environ.get("PARROT_DATABASE_URL", "").strip()
        if not url:
            raise SetupError("set PARROT_DATABASE_URL, such as postgresql://parrot@host/parrot")
        try:
            self._options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # whose message quotes the password
            raise SetupError(
                "PARROT_DATABASE_URL is not a URL such as postgresql://parrot@host/parrot"
            ) from None
        if "@" in self._options.get("host", "")[1:] or "@" in self._options.get("dbname", ""):
            raise SetupError("in PARROT_DATABASE_URL's password, write @ as %40 and / as %2F")
        self._connection: Connection | None = None
        self.password: str = self._options.get("password", "")
        self.redact = Redactor.from_environment({**environ, "DATABASE_PASSWORD": self.password})
        """Masks the environment's secrets, and the password however the URL spells it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._connection:
            self._connection.close()

    def do[T](self, work: Callable[..., T], *arguments: Any) -> T:
        """Call `work` with a connection and the arguments, in one transaction."""
        try:
            if not self._connection or self._connection.closed:
                options = self._options | {"client_encoding": "utf8", "row_factory": dict_row}
                self._connection = cast(Connection, psycopg.connect(autocommit=True, **options))
            with uninterrupted(), self._connection.transaction():
                return work(self._connection, *arguments)
        except (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction) as error:
            self.__exit__()  # after a failover, this server may never take writes again
            raise Unreachable(f"the database cannot be used: {one_line(str(error))}") from None
        except psycopg.DatabaseError as error:
            said = error.diag.message_primary or str(error)  # its details quote the row
            raise ParrotError(f"the database refused: {one_line(said)}") from None

    def do_with_retries[T](self, work: Callable[..., T], *arguments: Any) -> T:
        """Call `do` until the database is reachable. The work may be done twice."""
        pause = 0.0
        while True:
            try:
                return self.do(work, *arguments)
            except Unreachable as error:
                if pause == 0.25:  # the first failure may be only that of an old connection
                    say(f"{error}; waiting for it")
                time.sleep(pause)
                pause = min(2 * pause or 0.25, 4)


@contextmanager
def open_queue(environ: Mapping[str, str]) -> Iterator[Database]:
    """Connect to the database, and bring its schema up to date."""
    with Database(environ) as database:
        database.do(set_up)
        yield database


def stored_version(connection: Connection) -> int:
    """Return the schema's version, or 0 for a new database. Raises if parrot cannot use it."""

    def has(table: str) -> bool:
        query = "SELECT FROM pg_class WHERE relname = %s AND pg_table_is_visible(oid)"
        return connection.execute(query, [table]).fetchone() is not None

    if not has("parrot_schema"):
        if has("procrastinate_jobs") or has("failure_reports"):
            raise SetupError("that database holds another queue; give parrot one of its own")
        encoding = connection.info.parameter_status("server_encoding")
        if encoding != "UTF8":
            raise SetupError(f"that database's encoding is {encoding}; create it with -E UTF8")
        (schema,) = connection.execute(
            "SELECT has_schema_privilege(current_schema(), 'CREATE') AS is_ours"
        )
        if not schema["is_ours"]:
            raise SetupError(
                "that user cannot create the queue's tables; make it the database's owner"
            )
        return 0
    (row,) = connection.execute("SELECT max(version) AS version FROM parrot_schema")
    if row["version"] > VERSION:
        raise SetupError(
            f"the queue has schema version {row['version']}, and this parrot knows {VERSION}; "
            "upgrade parrot"
        )
    return row["version"]


def set_up(connection: Connection) -> None:
    """Apply each version of the schema that the database lacks."""
    connection.execute("SELECT pg_advisory_xact_lock(%s)", [_SET_UP_LOCK])
    found = stored_version(connection)
    if not found:
        connection.execute(SchemaManager.get_schema())
        connection.execute(
            "CREATE TABLE parrot_schema "
            "(version integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
        )
    for version in range(found + 1, VERSION + 1):
        connection.execute((_SCHEMA / f"{version}.sql").read_bytes())
        connection.execute("INSERT INTO parrot_schema VALUES (%s)", [version])
