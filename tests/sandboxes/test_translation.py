"""A command of this machine, as it must read in an image."""

import sys

from bernstein.sandboxes.bridge_config import SandboxBridgeConfig
from bernstein.sandboxes.contract import Command, SandboxSpec
from bernstein.sandboxes.translation import for_an_image


def test_an_image_gets_its_own_python_and_bernstein_and_no_path_of_this_machine(tmp_path):
    places = {"work": str(tmp_path / "work"), "scratch": str(tmp_path / "scratch")}
    config = SandboxBridgeConfig("podman", SandboxSpec("a", tmp_path, 60), [], None, False, places)
    variables = {"BERNSTEIN_COMMAND": sys.executable, "SHELL": "/bin/sh", "PATH": "/usr/bin", "COLOUR": "red"}

    command = for_an_image(Command([sys.executable, "hook"], places["work"], variables), config, [])

    assert command.argv == ["python3", "hook"]
    assert command.environment == {"BERNSTEIN_COMMAND": "bernstein", "COLOUR": "red"}
