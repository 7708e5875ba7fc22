"""The launcher's settings, from the configuration file and the environment."""

import os

from parpm.frontends.settings_file import find_file, read_table
from parpm.support.errors import ParpmError

FORMAT_VERSION = 1
_FILE_KEYS = ("tls_ca_file", "tls_cert", "tls_key")
_SMALLEST = {"jobs": 1, "shard_size": 1, "min_size": 0}
_TRUTH = {"1": True, "true": True, "yes": True, "on": True, "0": False, "false": False, "no": False, "off": False}
_KINDS: dict[str, type] = {
    **dict.fromkeys(("plugins", "llvm_args"), list),
    **dict.fromkeys(("passes", "scheduler", "linker", "rustc_wrapper", "stats_json", "trace", *_FILE_KEYS), str),
    **dict.fromkeys(_SMALLEST, int),
    **dict.fromkeys(("exact", "cache", "daemon", "stats", "history", "reproducible"), bool),
}
_KIND_NAMES: dict[type, str] = {list: "a list of strings", str: "a string", bool: "true or false"}


class Settings:
    """Each is a key of the file and, in capitals after PARPM_, a variable that overrides it."""

    plugins: tuple[str, ...] = ()
    passes: str | None = None
    llvm_args: tuple[str, ...] = ()
    shard_size: int | None = None
    exact: bool = False
    min_size: int = 200_000
    jobs: int | None = None
    cache: bool = True
    history: bool = True
    reproducible: bool = False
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
    for key in _KINDS:
        variable = f"PARPM_{key.upper()}"
        if text := os.environ.get(variable):
            setattr(settings, key, _checked(key, _from_text(key, text), variable))
    return settings


def _from_table(table: dict[str, object], path: str) -> dict[str, object]:
    version = table.pop("version", None)
    if type(version) is not int:
        raise ParpmError(f"{path} must state its format: start it with `version = {FORMAT_VERSION}`")
    if version != FORMAT_VERSION:
        raise ParpmError(f"{path} has format version {version!r}, and this parpm reads version {FORMAT_VERSION}")
    values, folder = {}, os.path.dirname(os.path.abspath(path))
    for key, stated in table.items():
        if key not in _KINDS:
            raise ParpmError(f"{path}: unknown setting {key!r}; the settings are {', '.join(sorted(_KINDS))}")
        value = _checked(key, stated, f"{path}: {key}")
        # A build runs the compiler in many folders, so paths start from the file's.
        if key == "plugins" and isinstance(value, tuple):
            value = tuple(os.path.join(folder, name) if _is_path(name) else name for name in value)
        elif key in _FILE_KEYS or (key in ("linker", "rustc_wrapper") and "/" in str(value)):
            value = os.path.join(folder, str(value))
        values[key] = value
    return values


def _is_path(plugin: str) -> bool:
    return "/" in plugin or plugin.endswith((".py", ".so"))


def _from_text(key: str, text: str) -> object:
    if key == "plugins":
        return [name for name in text.split(os.pathsep) if name]
    if _KINDS[key] is list:
        return text.split()
    if _KINDS[key] is bool:
        return _TRUTH.get(text.lower(), text)
    return int(text) if _KINDS[key] is int and text.isdecimal() and len(text) < 19 else text


def _checked(key: str, value: object, origin: str) -> object:
    kind = _KINDS[key]
    texts = value if isinstance(value, list) else [value] if kind is str else []
    valid = type(value) is kind and all(isinstance(text, str) and text and "\0" not in text for text in texts)
    if not valid or (kind is int and isinstance(value, int) and not _SMALLEST[key] <= value < 1 << 63):
        expected = _KIND_NAMES.get(kind) or f"a whole number from {_SMALLEST[key]} up"
        raise ParpmError(f"{origin} must be {expected}, not {value!r}")
    return tuple(value) if isinstance(value, list) else value
