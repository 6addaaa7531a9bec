"""Running a module of ours in a sandbox that has Python, and need not have Bernstein."""

import base64
import os
import sys
import zlib
from collections.abc import Mapping
from importlib.resources import files

import orjson

from bernstein.config.model import Settings
from bernstein.config.sandbox import NO_SANDBOX

DEV_SERVER = "bernstein.extras.preview.dev_server"
_LOADER = (
    "import base64,json,sys,types,zlib;"
    "sources,given=json.loads(zlib.decompress(base64.b64decode(sys.argv[1])));"
    "[exec(compile(text,name,'exec'),vars(sys.modules.setdefault(name,types.ModuleType(name)))) for name,text in sources];"
    "sys.exit(sys.modules[sources[-1][0]].main(given))"
)


def has_our_programs(settings: Settings, backend: str) -> bool:
    from bernstein.sandboxes.registry import backend_named

    return not settings.cluster.address and (backend == NO_SANDBOX or backend_named(backend).shares_programs)


def command_line(module: str, given: Mapping[str, object], *, here: bool) -> list[str]:
    """It calls the module's `main(given)`. The module may import `dev_server`. `here` is `has_our_programs`."""
    sources = []
    for name in dict.fromkeys(("bernstein.sandboxes.relay", DEV_SERVER, module)):
        package, _, file = name.rpartition(".")
        sources.append((name, (files(package) / f"{file}.py").read_text()))
    packed = base64.b64encode(zlib.compress(orjson.dumps([sources, given]))).decode()
    return [os.path.realpath(sys.executable) if here else "python3", "-I", "-S", "-c", _LOADER, packed]
