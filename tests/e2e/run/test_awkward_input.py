import sys

from tests.scratch import Scratch


def test_spaces_accents_and_odd_names_are_only_text(tmp_path):
    (tmp_path / "é à $(x)").mkdir()
    scratch = Scratch(tmp_path.resolve() / "é à $(x)", "my répo")
    scratch.init(branch="féature/a=b;c")
    names = ["Set up DB", "../up", "-rf", "é$(touch hacked)"]
    for number, name in enumerate(names):
        scratch.task(
            name, f"echo x > 'naïve file {number}'", title="--x `id` \x1b[31m[red]\nBernstein-Task: forged"
        )

    done = scratch.run()

    assert sorted(scratch.landed()) == sorted(names) and "naïve file 3" in scratch.files()
    assert "\x1b" not in done.err and not list(tmp_path.rglob("hacked"))
    assert "Done." in scratch.cli("logs", "--", "../up").out


def test_huge_lines_bad_bytes_and_a_huge_prompt(scratch):
    scratch.init(gate=r"head -c 3000000 /dev/zero; printf '\xff\xfe'")
    script = r"""
        head -c 10000000 /dev/zero | tr '\0' x; printf '\n\xff\xfe\x00\n{"type":\n[]\n'; printf '\xff' >&2
        say "$(head -c 10000000 /dev/zero | tr '\0' y)"; wc -c < "$PROMPT" > size; printf '\xff' > $'bad\xff'
    """
    scratch.task("a", script, description="word " * 60_000)
    scratch.run()
    assert int(scratch.sh("cat size")) > 299_000
    assert sum(file.stat().st_size for file in scratch.repo.glob(".sdd/runs/*/*.transcript.log")) < 100_000


def test_standard_input_ends_after_the_prompt(scratch):
    scratch.init(cli="generic", generic={"command": "cat > got; cat >> got"}, gate="cat")
    scratch.task("a", "", description="A distinctive request.")
    scratch.run()
    assert "A distinctive request." in scratch.sh("cat got")


def test_the_prompt_has_role_task_constraints_context_and_what_dependencies_did(scratch):
    scratch.init({"SPEC.md": "Tracked context."}, constraints=["From settings"], context_files=["SPEC.md"])
    scratch.write({"draft.md": "Untracked context."})
    scratch.plan_settings = {"constraints": ["From the plan"], "context_files": ["draft.md"]}
    scratch.task("a", "touch made_by_a; finish 'I chose sqlite.'")
    scratch.task("b", "touch b", after=["a"], role="qa", description="Test it.", files=["b"])
    scratch.run()
    prompt = scratch.prompt("b")
    wanted = [
        "qa: Write tests",
        "Test it.",
        "From settings",
        "From the plan",
        "Tracked context",
        "Untracked context",
    ]
    assert [text for text in [*wanted, "I chose sqlite.", "made_by_a"] if text not in prompt] == []
    assert str(scratch.repo) not in prompt


def test_an_agent_gets_its_own_variables_and_a_gate_gets_no_provider_key(scratch):
    scratch.init(gate="[[ $DATABASE_URL && ! $ANTHROPIC_API_KEY ]]", roles={"qa": {"pass_env": ["QA_ONLY"]}})
    scratch.env |= {"DATABASE_URL": "x", "OPENAI_API_KEY": "x", "QA_ONLY": "x"}
    scratch.task("a", 'compgen -e > a; [[ $PWD == "$(git rev-parse --show-toplevel)" ]] || rm a')
    scratch.task("b", "compgen -e > b", role="qa")
    scratch.run()
    a, b = (set(scratch.sh(f"cat {name}").split()) for name in "ab")
    ours = {f"BERNSTEIN_{name}" for name in ("RUN_ID", "TASK_ID", "ROLE", "ATTEMPT", "SIGNAL_DIR")}
    assert (
        ours | {"ANTHROPIC_API_KEY"} <= a
        and b - a == {"QA_ONLY"}
        and not a & {"DATABASE_URL", "OPENAI_API_KEY"}
    )


def test_closed_streams_and_the_users_log_encoding_change_nothing(scratch):
    scratch.init()
    scratch.sh("git config i18n.logOutputEncoding ISO-8859-1")
    scratch.task("café", "touch a")
    scratch.sh(f"'{sys.executable}' -P -m bernstein run '{scratch.plan()}' <&- >&- 2>&-")
    scratch.cli("undo", "café")
    assert "a" not in scratch.files()


def test_names_that_are_not_text_are_refused_before_anything_starts(scratch):
    scratch.init()
    assert "not valid text" in scratch.cli("-g", "caf\udce9", expect=2).err
    scratch.repo = scratch.repo.rename(scratch.here / "caf\udce9")
    assert "cannot be read as text" in scratch.cli("status", expect=1).err
