"""Where seuil keeps what it can work out again."""

import os
from pathlib import Path

KEPT_SECONDS = 90 * 86_400  # since an entry was last used
_OFF = ("off", "0", "no", "false", "none")


def is_switched_off(variable: str) -> bool:
    """Whether a variable of the environment says `off`, or the like."""
    return os.environ.get(variable, "").strip().lower() in _OFF


def cache_folder(name: str) -> Path | None:
    """A folder under `SEUIL_CACHE`, or else in the system's place for a user's caches. None if caching is off."""
    import platformdirs

    if is_switched_off("SEUIL_CACHE"):
        return None
    setting = os.path.expanduser(os.environ.get("SEUIL_CACHE", "").strip())  # noqa: PTH111  (it never raises)
    return Path(setting or platformdirs.user_cache_dir("seuil", appauthor=False), name).absolute()
