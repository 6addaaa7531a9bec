import subprocess

import pytest

from bernstein.testing.scripted_agent import Script, write_agent

SCRIPTS = [
    Script("echo review", role="reviewer"),
    Script("echo first", "a", 1),
    Script("echo later", "a"),
    Script("echo odd", "it's $(a) *"),
    Script("echo word", "esac"),
]


@pytest.mark.parametrize(
    ("task", "attempt", "role", "said"),
    [
        ("a", "1", "backend", "first"),
        ("a", "11", "backend", "later"),
        ("a", "1", "reviewer", "review"),
        ("it's $(a) *", "1", "qa", "odd"),
        ("esac", "1", "qa", "word"),
        ("b a", "1", "backend", "BERNSTEIN:REFUSED"),
    ],
)
def test_a_session_runs_the_first_script_that_matches_it(tmp_path, task, attempt, role, said):
    agent = write_agent(tmp_path / "an agent's", SCRIPTS)
    variables = {"BERNSTEIN_TASK_ID": task, "BERNSTEIN_ATTEMPT": attempt, "BERNSTEIN_ROLE": role}

    assert subprocess.check_output(agent.command, shell=True, env=variables, text=True).split()[0] == said
