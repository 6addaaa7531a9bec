import shlex
import sys


def test_bash_completes_a_command(scratch, cli):
    (command := scratch.here / "bin/bernstein").write_text(
        f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m bernstein "$@"\n'
    )
    command.chmod(0o755)
    (scratch.here / "script").write_text(cli("completions", SHELL="/bin/bash").out)

    completed = scratch.sh(
        '. "$HERE/script"; COMP_WORDS=(bernstein plan val) COMP_CWORD=2; '
        '_bernstein_completion bernstein; echo "${COMPREPLY[@]}"'
    )

    assert completed == "validate"


def test_each_shell_gets_its_own_script(cli):
    assert "#compdef bernstein" in cli("completions", "zsh").out
    assert "--command bernstein" in cli("completions", "--shell", "fish").out
    assert "bash, zsh or fish" in cli("completions", expect=2, SHELL="/bin/tcsh").err
