from dataclasses import replace

import pytest

from bernstein.adapters.contract import Capabilities, Command, Result
from bernstein.adapters.parsing.text import PlainTextParser
from bernstein.adapters.registry import Registry
from bernstein.adapters.simple import SimpleAdapter
from bernstein.config.model import GenericAgent, Settings
from bernstein.testing.adapter_conformance import check_adapter
from tests.adapters.recordings import STREAMS, agent_of, read

REGISTRY = Registry(Settings(generic=GenericAgent(command="my-agent")))


@pytest.mark.parametrize("name", REGISTRY.names())
def test_every_adapter_conforms(name):
    paths = [path for path in sorted(STREAMS.glob("*/*.txt")) if agent_of(path) == name]
    lines = dict.fromkeys(line for path in paths for line in read(path)[0])
    check_adapter(REGISTRY.get(name), [list(lines)])
    assert REGISTRY.get(name).profile.name == name


class Good:
    profile = SimpleAdapter("good", "good", "x", key_variable="KEY").profile

    def command(self, launch):
        return Command(("good",))

    def parser(self, earlier):
        return PlainTextParser()


class AlwaysPleased(PlainTextParser):
    def exited(self, code):
        return [Result("")]


class Fragile(PlainTextParser):
    def stdout(self, line):
        return super().stdout(line.decode().encode())


@pytest.mark.parametrize(
    ("part", "fault", "complaint"),
    [
        ("command", lambda launch: Command(("a", launch.environment["KEY"])), "a key is in"),
        ("command", lambda launch: Command(("a", launch.prompt)), "the system would refuse"),
        ("command", lambda launch: Command(("a", launch.prompt)), "taken for a flag"),
        ("command", lambda launch: Command(("a",), prompt_on_stdin=False), "does not reach"),
        ("command", lambda launch: Command(("a",), files={"../x": ""}), "outside the scratch"),
        ("profile", replace(Good.profile, capabilities=Capabilities(read_only=True)), "read_only changes"),
        ("profile", replace(Good.profile, variables=("*",)), "must be a name"),
        ("parser", lambda earlier: AlwaysPleased(), "killed gives a result"),
        ("parser", lambda earlier: Fragile(), "raised UnicodeDecodeError"),
    ],
)
def test_a_faulty_adapter_is_caught(part, fault, complaint):
    adapter = Good()
    check_adapter(adapter)
    setattr(adapter, part, fault)
    with pytest.raises(AssertionError, match=complaint):
        check_adapter(adapter)
