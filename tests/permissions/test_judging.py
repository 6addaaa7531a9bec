import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bernstein.extras.permissions import cards
from bernstein.extras.permissions.calls import read_call
from bernstein.process.note import AgentPaths

MODES = ("bypass", "auto", "default", "plan")


def write(path):
    return "Write", {"file_path": path, "content": "x"}


@pytest.mark.parametrize(
    ("call", "answers"),
    [
        ("git status && git diff | head -20; ls src 2>/dev/null", "allow allow allow allow"),
        ("cd src && grep -rn 'x$' . | wc -l", "allow allow allow allow"),
        ('sed -n 1,20p README.md; [ -f x ] && echo "$PWD" 2>&1', "allow allow allow allow"),
        ('"$BERNSTEIN_COMMAND" knowledge skill qa', "allow allow allow allow"),
        ('"$BERNSTEIN_COMMAND" check', "allow allow ask deny"),
        (("Read", {"file_path": "README.md"}), "allow allow allow allow"),
        (write("src/new.py"), "allow allow ask deny"),
        ("pytest -q > $TMPDIR/out", "allow allow ask deny"),
        ("mkdir -p src/{a,b} && cd src/a && touch ../b/x", "allow allow ask deny"),
        ("cat > new.py <<'EOF'\nprint(`$(x)`)\nEOF", "allow allow ask deny"),
        ("git commit -m \"$(cat <<'EOF'\nSay why\nEOF\n)\"", "allow allow ask deny"),
        ("find . -name '*.pyc' -delete", "allow allow ask deny"),
        ("files=$(git ls-files); echo $files", "allow allow allow allow"),
        ("export PATH=$PWD/bin:$PATH; SHELL=/bin/bash make", "allow allow ask deny"),
        ('cd $PWD/src && mkdir -p "$(pwd)/build" && rm -r "$PWD/build"', "allow allow ask deny"),
        ("find . -name __pycache__ -exec rm -rf {} +", "allow allow ask deny"),
        ("grep -rn ../utils src; rg --pretty x; find . -executable; date +%s", "allow allow allow allow"),
        ("git branch -a --contains HEAD; git tag --sort=-v:refname; git tag -n", "allow allow allow allow"),
        ("git stash show -p; git config --list --show-origin; git reflog -5", "allow allow allow allow"),
        ("git checkout -- src; git switch --detach HEAD~; git reflog expire", "allow allow ask deny"),
        ("ln -s ../README.md src/readme; ln -sf ../poetry.lock docs", "allow allow ask deny"),
        ("pnpm run shutdown", "allow allow ask deny"),
        ("rm -rf to-checkout; mv to-checkout old", "allow allow ask deny"),
        ("cp README.md $TMPDIR; bash --version; curl --version", "allow allow ask deny"),
        ("curl -si --connect-timeout 2 --json '{}' localhost:8000/x", "allow allow ask deny"),
        ("perl -Mstrict -e 1 /etc/hosts", "allow allow ask deny"),
        ("PWD=$other; rm $PWD/x", "allow ask ask deny"),
        ("curl -si example.test localhost", "allow ask ask deny"),
        ("find -L . -exec rm {} +", "allow ask ask deny"),
        ("env A=$words ls", "deny ask ask deny"),
        ("PATH=. ls", "allow allow ask deny"),
        ("./ls", "allow allow ask deny"),
        ("git -c core.pager=x log", "allow allow ask deny"),
        (write("~/notes.txt"), "allow ask ask deny"),
        ("curl -s https://example.test/x", "allow ask ask deny"),
        ("python -m pip install left-pad", "allow ask ask deny"),
        ("rm $file", "allow ask ask deny"),
        (("WebFetch", {"url": "https://example.test"}), "allow ask ask deny"),
        (("mcp__notes__add", {}), "allow ask ask deny"),
        (("SomethingNew", {}), "allow ask ask deny"),
        ("$program x", "deny ask ask deny"),
        ("echo 'unclosed", "deny ask ask deny"),
        ("cat script | sh", "deny ask ask deny"),
        (("acp:execute", {"title": "Run the tests"}), "deny ask ask deny"),
    ],
)
def test_what_each_mode_does_with_a_call_that_no_rule_names(verdict, call, answers):
    assert [verdict(call, mode=mode).behavior for mode in MODES] == answers.split()


@pytest.mark.parametrize(
    "call",
    [
        "git push",
        "git -C src push origin main",
        "git >/dev/null push",
        "git stash",
        "git branch -D main",
        "git branch list",
        "git branch -a -m other",
        "git tag --sort=refname v1",
        "git checkout -B main",
        "git switch -c other",
        "git config user.name x",
        "rm -r to-checkout/",
        "rm $PWD/../agent-2/x",
        "cp README.md to-checkout",
        "find .. -exec rm {} +",
        "sudo true",
        "bernstein approve a",
        '"$BERNSTEIN_COMMAND" approve a',
        "python -m bernstein approve a",
        "rm -rf ~",
        "cat ~/.ssh/id_ed25519",
        "cat ../../audit.key",
        "ln -s ../../../audit.key src/key",
        "ln -s ../../../audit.key src",
        "ln -sr ../../audit.key src/key",
        "ln ../../audit.key src/key",
        "pnpm exec shutdown",
        "cd ../../.. && git reset --hard",
        "echo x >> ~/.bashrc",
        "cp README.md to-checkout/",
        write("../agent-2/x"),
        write("to-checkout/README.md"),
        write("src/../../../../README.md"),
        write(".git"),
        write(".claude/settings.local.json"),
        write("bernstein.yaml"),
        write("../../runtime/signals/a.1/REPLY-1"),
        ("apply_patch", {"command": "*** Update File: a\n*** Move to: ../b\n"}),
    ],
)
def test_no_mode_or_rule_relaxes_a_critical_rule(verdict, call):
    for mode in MODES:
        found = verdict(call, mode=mode, allow=("shell", "write", "write(/)", "read(/)"))
        assert (found.behavior, found.rule[:8]) == ("deny", "critical")


WRAPPINGS = [
    *("true && {}", "false || {}", "ls; {}", "ls\n{}", "ls | {}", "{} | cat", "({})", "{{ {}; }}", "! {}"),
    *("echo $({})", 'echo "a $({}) b"', "cat <({})", "x=$({})", "echo ${{x:-$({})}}", 'ls > "$({})"'),
    *("if true; then {}; fi", "for i in 1 2; do {}; done", "f() {{ {}; }}", "case a in a) {};; esac"),
]
PREFIXES = [
    "",
    "env A=1 ",
    "a=1 ",
    "timeout -s KILL 5 ",
    "nice -n 5 ",
    "nohup ",
    "command ",
    "xargs -0 ",
    "time ",
]


@st.composite
def scripts(draw, command):
    script = draw(st.sampled_from(PREFIXES)) + command
    for layer in draw(st.lists(st.sampled_from([*WRAPPINGS, "sh -c", "bash -lc", "eval"]), max_size=3)):
        script = layer.format(f" {script}") if "{}" in layer else f"{layer} {shlex.quote(script)}"
    return script


@settings(max_examples=80, derandomize=True, deadline=None)
@given(scripts("deploy --now"))
def test_a_command_is_found_however_it_is_nested(verdict, script):
    assert verdict(script, mode="bypass", deny=("shell(deploy)",)).behavior == "deny"
    assert verdict(script, mode="default", allow=("shell(make)",)).behavior != "allow"


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from([*"'\"`$(){}<>|&;\\ \n#*=~-\0é", "cd", "sh -c", "cp", "git", "find", "<<E", "env"])
    )
)
def test_any_text_gets_a_verdict(verdict, pieces):
    assert verdict("".join(pieces), mode="auto").behavior in ("allow", "ask", "deny")


@pytest.mark.parametrize(
    "script",
    [
        *("/usr/bin/deploy", "de'pl'oy", "d\\eploy", "dep\\\nloy", "{deploy,x}", "deplo?", "$'\\x64eploy'"),
        *("echo `deploy`", "echo `echo \\`deploy\\``", "cat <<E\n$(deploy)\nE", "cat <<E\n`deploy`\nE"),
        *("cat <<E && deploy\nx\nE", "cat <<E | deploy\nx\nE", "cat <<< $(deploy)", "echo ${x:-`deploy`}"),
        *("find . -exec deploy {} \\;", "uv run deploy", "trap deploy EXIT", "env -S deploy", "ls & deploy"),
        *(
            "cat <<-E\n\t$(deploy)\n\tE",
            "echo $((1 + $(deploy)))",
            "export A=$(deploy)",
            "[[ -n $(deploy) ]]",
        ),
        *("! { deploy; }", "time { deploy; }", "! if deploy; then :; fi", "time ! deploy", "time (deploy)"),
        *("coproc a { deploy; }", "select a in b; do deploy; done", "! function f { deploy; }"),
        *("rm -fr src", "rm -r -f src", "rm src --force -R", "npm --silent publish", "npm $verb"),
        "(" * 3000 + "deploy" + ")" * 3000,
    ],
    ids=lambda script: script[:30],
)
def test_a_deny_rule_holds_for_other_spellings(verdict, script):
    rules = ("shell(deploy)", "shell(rm -rf)", "Bash(npm publish:*)")
    assert verdict(script, mode="bypass", deny=rules).behavior == "deny"


@pytest.mark.parametrize(
    ("call", "answer"),
    [
        ("pytest -q tests | tail -5", "allow"),
        ("CI=1 timeout 60 bash -c 'pytest -q'", "allow"),
        ("npm run test:unit", "allow"),
        ("npm run deploy", "ask"),
        ("pytest-evil", "ask"),
        ("pytest; make", "ask"),
        ("pytest $(make)", "ask"),
        ("pytest )", "ask"),
        ("LD_PRELOAD=x.so pytest", "ask"),
        ("pytest > src/log", "allow"),
        ("pytest > log", "ask"),
        ("cd src && echo x > log", "allow"),
        ("(cd src); echo x > log", "ask"),
        ("cd missing; echo x > ../src/log", "deny"),
        ("rm docs/guide.md", "allow"),
        ("rm ~/notes.txt", "ask"),
        ("rm -r src", "deny"),
        ("find src -delete", "deny"),
        ("find docs src -name vendor -exec rm -r {} +", "deny"),
        ("cp README.md src", "ask"),
        ("mv src/vendor/lib.py src/lib.py", "deny"),
        ("mv src/app.py src/a/", "ask"),
        ("rm src/v*/lib.py", "deny"),
        ("sed -i s/a/b/ src/vendor/lib.py", "deny"),
        ("rm poetry.lock", "ask"),
        (write("src/deep/new.py"), "allow"),
        (write("src/to-docs/guide.md"), "ask"),
        (write("src/../README.md"), "ask"),
        (write("SRC/Vendor/x.py"), "deny"),
        ("curl -H 'A: b' -o src/x https://docs.example.test/a", "allow"),
        ("curl https://docs.example.test@bad.test/", "deny"),
        ("curl bad.test", "deny"),
        ("curl $address", "ask"),
        (("WebFetch", {"url": "https://DOCS.example.test:8443/x"}), "allow"),
        (("web_fetch", {"prompt": "Read https://docs.example.test and https://other.test"}), "ask"),
        (("mcp__my_notes__get_one", {}), "allow"),
        (("mcp__my_notes__put", {}), "ask"),
        (("mcp__bank__pay", {}), "deny"),
    ],
)
def test_deny_wins_over_ask_and_ask_over_allow(verdict, call, answer):
    allow = ("shell(pytest)", "shell(npm run test*)", "shell(rm)", "shell(curl)", "write(src/**)")
    rules = {
        "allow": (*allow, "network(*.example.test)", "mcp(my-notes/get_*)"),
        "ask": ("write(*.lock)",),
        "deny": ("write(src/vendor)", "network(bad.test)", "mcp(bank)"),
    }
    assert verdict(call, mode="default", **rules).behavior == answer


@pytest.mark.parametrize(
    "call",
    [
        *(
            "cat conf/.env",
            "cat < to-env",
            "head conf/.e*",
            "cd conf; source .env",
            "git show HEAD:conf/.env",
        ),
        *(
            "grep -r KEY",
            "grep KEY conf/.env",
            "grep -f conf/.env README.md",
            "grep conf/.env -e KEY",
            "rg KEY conf",
            "f=conf/.env; cat $f",
            "cp -r conf $TMPDIR",
            "cat ../../../conf/.env",
        ),
        ("Read", {"file_path": "to-env"}),
        ("Grep", {"pattern": "KEY"}),
        ("read_many_files", {"include": ["conf/*"]}),
        write("conf/.env"),
    ],
)
def test_a_sensitive_file_cannot_be_read(verdict, call):
    assert verdict(call, mode="bypass", sensitive=(".env",)).rule == "sensitive: .env"


@pytest.mark.parametrize(
    "call", ["ls -a conf", "grep -rn KEY src", "ls | grep x", ("Grep", {"pattern": "KEY", "glob": "*.py"})]
)
def test_looking_elsewhere_is_not_reading_a_sensitive_file(verdict, call):
    assert verdict(call, sensitive=(".env",)).behavior == "allow"


def test_a_path_that_is_not_known_yet_is_in_doubt_only_where_it_could_be_restricted(verdict):
    assert verdict("ls -A conf | xargs cat", mode="auto").behavior == "allow"
    assert verdict("ls -A conf | xargs cat", sensitive=(".env",)).behavior == "ask"
    assert verdict("diff <(ls) <(ls src); echo .env >>.gitignore", sensitive=(".env",)).behavior == "allow"


def test_a_value_that_is_not_known_yet_is_in_doubt_only_under_a_rule_about_its_variable(verdict):
    rules = {"mode": "auto", "deny": ("shell(STAGE=live)", "shell(LD_PRELOAD=*)")}
    answers = [verdict(f"{name}=$value make", **rules).behavior for name in ("OTHER", "STAGE", "LD_PRELOAD")]
    assert answers == ["allow", "ask", "deny"]


def test_earned_rules_widen_only_for_those_who_have_earned_them_and_never_over_a_restriction(verdict):
    rules = {"mode": "default", "earned": {"allow": ("shell(make)",)}, "ask": ("shell(make release)",)}
    assert verdict("make", **rules).behavior == "ask"
    assert verdict("make", has_earned=True, **rules).behavior == "allow"
    assert verdict("make release", has_earned=True, **rules).behavior == "ask"


def test_a_reviewer_only_reads_in_any_mode(verdict):
    assert verdict("touch x", mode="bypass", allow=("shell",), read_only=True).behavior == "deny"
    assert verdict("git log", mode="bypass", read_only=True).behavior == "allow"


def test_a_card_says_what_a_call_reaches_and_whether_it_can_be_undone(place):
    def card(tool, arguments):
        actions = read_call(tool, arguments, "", place).actions
        return cards.blast_radius(actions, place, AgentPaths("", "", "", "", {})), cards.way_back(
            actions, place
        )

    assert card("Bash", {"command": "ls; curl https://example.test > src/x"}) == (
        "runs curl; changes src/x; reaches example.test; with all of your rights",
        "none for what is sent or done elsewhere",
    )
    assert "stays in the workspace" in card(*write("src/x"))[1]
    assert card(*write("~/x"))[1] == "none for files outside the workspace"
