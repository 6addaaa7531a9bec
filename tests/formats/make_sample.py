"""Makes the sample of a new version of `.sdd/`: `python -m tests.formats.make_sample NAME`.

It holds a finished run and a stopped one, with a retry, a dead letter, a lesson and unlanded work.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

AGENT = """
case $BERNSTEIN_TASK_ID.$BERNSTEIN_ATTEMPT in
  retried.1|hopeless.*) touch $BERNSTEIN_TASK_ID.bad ;;
  retried.2) rm retried.bad; echo "Removed the bad file." ;;
  stopped.*) test -e half || { touch half; cd ../../..; bernstein stop --hard; } ;;
esac
touch $BERNSTEIN_TASK_ID
"""
FILES = {
    "agent.sh": AGENT,
    "bernstein.yaml": "generic: sh agent.sh\nmax_retries: 1\nquality_gates: {test_command: '! ls *.bad'}\n",
    "first.yaml": "steps: [{id: plain, title: Plain}, {id: retried, title: Retried}, {id: hopeless, title: No}]\n",
    "second.yaml": "steps: [{id: stopped, title: Stopped}, {id: after, title: After, depends_on: stopped}]\n",
}


def main(name):
    sample = Path(__file__).with_name(name)
    sample.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        repo = Path(folder)
        environment = {"PATH": f"{Path(sys.executable).parent}:{os.defpath}", "HOME": folder, "TZ": "UTC"}
        for file, text in FILES.items():
            (repo / file).write_text(text)
        script = f"""
            git init -qb main && git config user.name Dev && git config user.email dev@example.test
            git add . && git commit -qm start && mkdir .sdd && echo a-key-for-this-sample-only > .sdd/audit.key
            bernstein run first.yaml; bernstein run second.yaml
            git bundle create '{sample}/repository.bundle' --all
        """
        subprocess.run(["sh", "-c", script], cwd=repo, env=environment, check=True)
        shutil.copytree(
            repo / ".sdd", sample / "sdd", ignore=shutil.ignore_patterns(".gitignore", "*.lock", "worktrees")
        )


if __name__ == "__main__":
    main(sys.argv[1])
