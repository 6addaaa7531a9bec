import hashlib
import json
from pathlib import Path

import pytest

from bernstein import InputError, Orchestrator, load_plan
from tests.audit.support import TOKEN, command, runs


def items_of(bundle):
    listed = json.loads((bundle / "manifest.json").read_bytes())["content"]["items"]
    return {(item["kind"], item["task"]): bundle / "objects" / item["sha256"] for item in reversed(listed)}


def test_a_bundle_holds_prompts_diffs_and_gate_output_by_hash_and_no_secret(project):
    made = command(project, "audit", "bundle", runs(project)[0], "--to", "../out", "--json").report
    bundle = Path(made["address"])
    items = items_of(bundle)
    assert "Task own" in items["prompt", "own"].read_text() and "+two" in items["diff", "own"].read_text()
    assert "GATE-SAID" in items["gate-output", "own"].read_text() and not made["missing"]
    assert "+[REDACTED]" in items["unlanded-diff", "=bad"].read_text()
    assert all(hashlib.sha256(file.read_bytes()).hexdigest() == file.name for file in items.values())
    receipt = json.loads((bundle / "receipt.json").read_bytes())["content"]
    assert receipt["tasks"][0]["sessions"][0]["prompt"] == items["prompt", "own"].name
    assert project.sh(f"grep -rlE '{TOKEN}|{project.env['ANTHROPIC_API_KEY']}' {bundle} || true") == ""

    away = {"cwd": project.here / "home"}
    key = command(project, "audit", "key").out.strip()
    assert f"all {made['items']} items match" in command(project, "verify", bundle, "--key", key, **away).out
    items["diff", "own"].write_text("something else")
    assert "was changed" in command(project, "verify", bundle, expect=1, **away).err
    items["diff", "own"].unlink()
    assert "is missing" in command(project, "verify", bundle, expect=1, **away).err
    (bundle / "receipt.json").write_bytes(
        (project.repo / f".sdd/receipts/{runs(project)[1]}.json").read_bytes()
    )
    assert "another receipt" in command(project, "verify", bundle, expect=1, **away).err


def test_a_prompt_that_was_edited_is_left_out_and_named(project):
    (project.repo / f".sdd/runs/{runs(project)[1]}/reader.1.prompt.md").write_text("Something nicer.")
    assert "prompt reader.1" in command(project, "audit", "bundle").err
    assert "Gone before it was made" in command(project, "verify", f".sdd/evidence/{runs(project)[1]}").out


@pytest.mark.anyio
@pytest.mark.parametrize("anyio_backend", ["trio"])
async def test_a_run_stores_its_own_evidence_or_warns_that_it_could_not(scratch, anyio_backend):
    scratch.init(audit={"evidence": "../kept"})
    scratch.task("a", "touch a")
    plan = load_plan(scratch.plan())
    async with Orchestrator(scratch.repo, environment=scratch.env) as orchestrator:
        report = await (await orchestrator.start(plan)).wait()
        assert ("diff", "a") in items_of(scratch.here / "kept" / report.run_id)

        scratch.write({"bernstein.yaml": "audit: {evidence: README.md}"})
        report = await (await orchestrator.start(plan)).wait()
        assert report.exit_code == 0 and "evidence was not stored" in report.warnings[-1]

        scratch.write({"bernstein.yaml": "audit: {evidence: 'ftp://x'}"})
        with pytest.raises(InputError, match="s3://BUCKET"):
            await orchestrator.start(plan)
