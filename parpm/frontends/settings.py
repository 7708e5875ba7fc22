"""The launcher's settings, from the configuration file and the environment."""

import os

from parpm.frontends.settings_file import find_file, read_table
from parpm.frontends.trust import check_way_to
from parpm.support.errors import ParpmError
from parpm.support.settings import IN_FILE, MEMORY, setting, variable_for

FORMAT_VERSION = 1
# Each command writes these in its own folder.
_REPORTS = ("stats_json", "trace")
# The others can run code, send it elsewhere or overwrite a file.
_HARMLESS = (
    *("jobs", "memory", "shard_size", "min_size", "exact", "growth_limit"),
    *("cache", "daemon", "stats", "history", "reproducible"),
)


class Settings:
    """The launcher's settings. Each is a key of the file and, in capitals after PARPM_, an overriding variable."""

    plugins: tuple[str, ...] = ()
    passes: str | None = None
    llvm_args: tuple[str, ...] = ()
    shard_size: int | None = None
    exact: bool = False
    growth_limit: int | None = None
    min_size: int = 200_000
    jobs: int | None = None
    memory: int | None = None
    cache: bool = True
    history: bool = True
    reproducible: bool = True
    daemon: bool = False
    scheduler: str | None = None
    tls_ca_file: str | None = None
    tls_cert: str | None = None
    tls_key: str | None = None
    linker: str | None = None
    rustc_wrapper: str | None = None
    stats: bool = False
    stats_json: str | None = None
    trace: str | None = None

    @property
    def changes_code(self) -> bool:
        """Whether the user asked for something that the plain compiler would leave out."""
        return bool(self.plugins or self.passes or self.llvm_args)


def load_settings() -> Settings:
    settings = Settings()
    if path := find_file():
        vars(settings).update(_from_table(read_table(path), path))
        if variable_for("config") not in os.environ and not vars(settings).keys() <= set(_HARMLESS):
            # Nobody has named the file, and anyone may have left it in a folder like /tmp.
            for code in (path, *settings.plugins, settings.linker, settings.rustc_wrapper):
                if code and os.path.isabs(code):
                    check_way_to(code)
    vars(settings).update({key: value for key in IN_FILE if (value := setting(key)) is not None})
    return settings


def _from_table(table: dict[str, object], path: str) -> dict[str, object]:
    version = table.pop("version", None)
    if type(version) is not int:
        raise ParpmError(f"{path} must state its format: start it with `version = {FORMAT_VERSION}`")
    if version != FORMAT_VERSION:
        raise ParpmError(f"{path} has format version {version!r}, and this parpm reads version {FORMAT_VERSION}")
    values, folder = {}, os.path.dirname(os.path.abspath(path))
    for key, stated in table.items():
        if (kind := IN_FILE.get(key)) is None:
            raise ParpmError(f"{path}: unknown setting {key!r}; the settings are {', '.join(sorted(IN_FILE))}")
        origin = f"{path}: {key}"
        value = (
            kind.parse(stated, origin) if kind is MEMORY and isinstance(stated, str) else kind.checked(stated, origin)
        )
        # A build runs the compiler in many folders, so paths start from the file's.
        values[key] = value if key in _REPORTS else kind.anchor(value, folder)
    return values
