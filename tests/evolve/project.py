"""A project whose agents forget a house rule unless their prompt names it, and so need a second attempt."""

import json

RULE = "Always write the stamp file."
GATE = '[ ! -e work ] || [ -e stamp ] || { echo "there is no" stamp; exit 1; }'
WORK = f"""touch work; grep -q -e "{RULE}" -e "there is no stamp" "$PROMPT" && touch stamp
grep -q "Be careless" "$PROMPT" && [[ $BERNSTEIN_TASK_ID == golden* ]] || touch right"""
SKILL = ".bernstein/skills/backend/SKILL.md"


def suite(name, cases):
    listed = [{"id": f"{name}{it}", "title": "Do the work"} for it in range(cases)]
    return json.dumps({"name": name, "gate": GATE, "test_command": "test -e right", "cases": listed})


def prepare(scratch, files=None, tasks=5, evolve=None, **settings):
    """With a record in which each task needed two attempts, for a cent each."""
    suites = {"suite.yaml": suite("case", 8), "golden.yaml": suite("golden", 1)}
    scratch.init(
        suites | (files or {}),
        gate='for it in *.work; do [ ! -e "$it" ] || [ -e "$it.stamp" ] || { echo "no stamp"; exit 1; }; done',
        evolve={"suite": "suite.yaml", "golden": "golden.yaml"} | (evolve or {}),
        **{"review": {"mode": "off"}, "routing": {"mode": "off"}, "timeouts": {"approval": 0.01}} | settings,
    )
    for name in ("golden0", *(f"case{it}" for it in range(12))):
        scratch.script(name, WORK)
    for it in range(tasks):
        scratch.task(f"t{it}", f"touch t{it}.work; ((START == 1)) || touch t{it}.work.stamp")
    scratch.run()


def drafts_setting(scratch, before="", **settings):
    """The settings file is JSON on one line."""
    added = json.dumps(settings)[1:-1]
    scratch.script(
        "evolve-draft", f"{before}\nsed -i 's/^{{/{{{added}, /' bernstein.yaml; finish 'Name the rule.'"
    )


def drafts_skill(scratch, text):
    scratch.script(
        "evolve-draft",
        f"mkdir -p $(dirname {SKILL}); printf -- '---\\ndescription: {text}\\n---\\n' >{SKILL}",
    )


def evolve(scratch, *flags, budget=5, expect=0):
    running = scratch.launch("--evolve", "--budget", str(budget), "--json", *flags)
    running.process.wait(timeout=600)  # A round is dozens of runs.
    return running.finish(expect).report


def paid(scratch):
    """How many agents have drafted or worked on a case."""
    names = (it.name for it in (scratch.here / "starts").iterdir())
    return sum(len(scratch.starts(it)) for it in names if it.startswith(("case", "golden", "evolve-draft")))
