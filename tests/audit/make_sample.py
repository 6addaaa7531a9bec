"""Makes the sample receipt from a real run: `python -m tests.audit.make_sample`.

Once a version has been released, its sample must stay as it is.
"""

import shutil
import tempfile
from pathlib import Path

from bernstein.extras.audit.signing import FORMAT_VERSION
from tests.scratch import Scratch


def main():
    sample = Path(__file__).parent / f"samples/receipt-{FORMAT_VERSION}"
    sample.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Scratch(Path(folder).resolve())
        scratch.env["USER"] = "dev"
        scratch.init(quality_gates={"tests": True, "test_command": "test ! -e bad"}, max_retries=0)
        scratch.task("greet", "echo héllo > greeting.txt", title="Say héllo", approval_required=True)
        scratch.task("break", "touch bad", after=["greet"])
        shutil.copy(scratch.plan(), scratch.repo)
        running = scratch.launch("run", "plan.yaml", "--json-status")
        try:
            scratch.until(lambda: scratch.records("approval.requested"))
            scratch.cli("approve", "greet")
            run = running.finish(3).report["run_id"]
        finally:
            scratch.kill_everything()
        shutil.copy(scratch.repo / f".sdd/receipts/{run}.json", sample.with_suffix(".json"))
        sample.with_suffix(".pub").write_text(scratch.cli("audit", "key").out)


if __name__ == "__main__":
    main()
