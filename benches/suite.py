"""A queue of changes behind a real project's own gates: `python -m benches.suite --help`.

The agents finish at once, so all the time is the gates'. Each change adds a file, and a bad one also appends a line to
a file of the project.
"""

import json
import subprocess

import click

from benches import rig


@click.command()
@click.argument("project", type=click.Path(exists=True, file_okay=False, resolve_path=True))
@click.option("--tests", required=True, help="The test command.")
@click.option("--lint", required=True, help="The lint command.")
@click.option("--changes", default=6, show_default=True)
@click.option("--bad", type=(int, str, str), multiple=True, metavar="NUMBER FILE LINE")
@click.option("--command", default=rig.COMMAND, help="Another `bernstein`, to compare with.")
def main(project, tests, lint, changes, bad, command):
    rig.COMMAND = command
    with rig.lab('sleep "0.${BERNSTEIN_TASK_ID#t}"; sh "$HOME/$BERNSTEIN_TASK_ID.sh"', max_retries=0) as here:
        settings = json.loads((here.repo / "bernstein.yaml").read_text())
        settings["quality_gates"] = {"test_command": tests, "lint_command": lint, "type_check": False}
        settings["worktree_setup"] = {"install": False}
        (here.repo / "bernstein.yaml").write_text(json.dumps(settings))
        files = subprocess.check_output(["git", "-C", project, "archive", "HEAD"])
        subprocess.run(["tar", "-x"], input=files, cwd=here.repo, check=True)
        here.time("sh", "-c", "git add -A && git commit -qm project")
        graph = rig.independent(changes)
        scripts = {f"t{number}": f"cat >>{path} <<'END'\n{line}\nEND\n" for number, path, line in bad}
        for name in graph:
            (here.folder / f"{name}.sh").write_text(scripts.get(name, ""))
        cost = here.run(graph, changes, exit_code=3 if bad else 0)
        began = here.records("run.started")[0]["at"]
        for record in sorted(
            here.records("change.landed") + here.records("change.rejected"), key=lambda it: it["at"]
        ):
            print(f"{record['at'] - began:6.1f} s  {record['data']['task']} {record['type']}")
        print(f"{cost.seconds:6.1f} s  in all")


if __name__ == "__main__":
    main()
