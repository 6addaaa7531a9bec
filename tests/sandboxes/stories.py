"""Runs that must go the same way in every sandbox. They meet their agents only through signal files."""

import contextlib
import json
import shlex
import shutil
import signal
import socket

import psutil

from bernstein_mailbox import SignalBox
from tests.sandboxes.listeners import serving

WORKSPACES = "home/.local/state/bernstein/workspaces"
# Speaks Claude Code's stream-json with nothing but a POSIX shell. Its script is a file of the repository.
AGENT = r"""#!/bin/sh
[ "$BERNSTEIN_TASK_ID" ] || { echo "2.0.0 (Claude Code)"; exit; }
PROMPT=$(cat) SIGNALS=$BERNSTEIN_SIGNAL_DIR
say() { printf '{"type":"assistant","message":{"content":[{"type":"text","text":"%s"}]}}\n' "$1"; }
wait_for() { until [ -e "$SIGNALS/$1" ]; do sleep 0.1; done; }
if [ "$BERNSTEIN_ROLE" = reviewer ]; then
  printf '%s\n' '{"type":"result","subtype":"success","result":"{\"verdict\": \"pass\"}","total_cost_usd":0}'
  exit
fi
. "./agents/$BERNSTEIN_TASK_ID"
echo '{"type":"result","subtype":"success","is_error":false,"result":"Done.","total_cost_usd":0.25}'
"""
# `call COMMAND` asks the hook in the agent's settings first, and reports the call, as Claude Code does.
HOOKED = r"""
until [ "$1" = --settings ]; do shift; done
hook=$(sed 's/.*"PreToolUse":\[{"hooks":\[{"type":"command","command":"\([^"]*\)".*/\1/' "$2")
ran() { echo '{"type":"user","message":{"content":[{"type":"tool_result","content":"","is_error":'$1'}]}}'; }
call() {
  if echo '{"tool_name":"Bash","tool_input":{"command":"'"$1"'"}}' | sh -c "$hook" >/dev/null 2>>told.txt
  then eval "$1"; ran false; else ran true; fi
}
"""


_PACKAGE = {"name": "app", "version": "1.0.0", "dependencies": {"dep": "file:dep-1.0.0.tgz"}}


def needs_an_install(scratch):
    """Leaves the files of a project whose one dependency is in its own repository, and is not installed."""
    scratch.write({"package.json": json.dumps(_PACKAGE), ".gitignore": "node_modules\n"})
    scratch.sh(
        "mkdir ../package && cd ../package && echo 'module.exports = 42' >index.js && "
        f"""echo '{{"name": "dep", "version": "1.0.0"}}' >package.json && cd .. && """
        f"tar -czf {shlex.quote(str(scratch.repo))}/dep-1.0.0.tgz package"
    )
    scratch.sh("npm install --offline --package-lock-only --no-audit")


def install_agent(folder):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "claude").write_text(AGENT)
    (folder / "claude").chmod(0o755)


def move_home(scratch, name="my repo, é"):
    """Where checkouts usually are, under a name that mount options and shells have to quote."""
    scratch.repo = scratch.repo.rename(scratch.here / "home" / name)


def set_up(scratch, sandbox, scripts, gate=None, files=None, **settings):
    gates = {"tests": True, "test_command": gate} if gate else {}
    agents = {f"agents/{name}": script + "\n" for name, script in scripts.items()}
    scratch.init(agents | (files or {}), sandbox=sandbox, quality_gates=gates, **settings)
    scratch.steps += [{"id": name, "title": f"Do {name}"} for name in scripts]


def signals_once(scratch, running, name):
    """The signal box of the agent that has put this signal."""

    def found():
        assert running.process.poll() is None, running.finish(None)
        return list(scratch.repo.glob(f".sdd/runtime/signals/*/{name}"))

    scratch.until(found)
    return SignalBox(found()[0].parent)


def transcripts(scratch):
    return "".join(path.read_text() for path in scratch.repo.glob(".sdd/runs/*/*.transcript.log"))


def kill_bridges(scratch):
    """As the kernel does when memory runs out."""
    for record in scratch.repo.glob(".sdd/runtime/jobs/*/job.json"):
        with contextlib.suppress(psutil.NoSuchProcess):
            wrapper = psutil.Process(json.loads(record.read_text())["pid"])
            for process in (wrapper, *wrapper.children()):
                process.kill()


def an_agent_outlives_its_orchestrator(scratch, sandbox, meanwhile=lambda: None, **settings):
    script = """
        say "at work in $PWD"; echo "$PROMPT" | grep -q "Do a" && echo 1 >asked.txt; echo 'May I?' >"$SIGNALS/QUESTION"
        wait_for ANSWER; cat "$SIGNALS/ANSWER" >answer.txt; rm "$SIGNALS/ANSWER" old/gone.txt; touch "$SIGNALS/THANKS"
        wait_for GO; chmod +x tool; ln -s tool link; echo ${#ANTHROPIC_API_KEY} >key.txt; say finished
    """
    gate = 'grep -q Yes answer.txt && test -z "$ANTHROPIC_API_KEY$DEPLOY_TOKEN" && test "$COLOUR" = red'
    scratch.env |= {"DEPLOY_TOKEN": "made-up-token-for-tests", "COLOUR": "red"}
    set_up(scratch, sandbox, {"a": script}, gate, {"old/gone.txt": "old\n", "tool": "true\n"}, **settings)
    running = scratch.start()
    signals = signals_once(scratch, running, "QUESTION")
    scratch.until(lambda: "at work in" in transcripts(scratch) and signals.read("QUESTION") == "May I?\n")

    running.kill()
    meanwhile()
    signals.put("ANSWER", "Yes.\n")
    scratch.until(lambda: signals.read("THANKS") is not None and signals.read("ANSWER") is None)
    running = scratch.launch("resume", "--non-interactive", "--json-status")
    scratch.until(lambda: len(scratch.records("agent.started")) == 2)
    signals.put("GO")
    done = running.finish()

    assert (done.task("a")["attempts"], done.report["cost_usd"]) == (1, 0.25)
    author, again, _reviewer = (record["data"] for record in scratch.records("agent.started"))
    assert (author["adopted"], again["adopted"]) == (False, True)
    assert scratch.sh("cat asked.txt answer.txt key.txt; readlink link").split() == [
        "1",
        "Yes.",
        "21",
        "tool",
    ]
    assert "old/gone.txt" not in scratch.files()
    assert scratch.sh("git ls-files -s tool").startswith("100755")
    assert transcripts(scratch).count(f"at work in {scratch.here}/{WORKSPACES}/") == 1


def everything_is_killed_and_the_work_survives(scratch, sandbox, sandboxes_left):
    script = """
        if [ -e half.txt ]; then touch rest.txt; else touch half.txt "$SIGNALS/READY"; wait_for NEVER; fi
    """
    set_up(scratch, sandbox, {"a": script})
    running = scratch.start()
    signals_once(scratch, running, "READY")

    running.kill()
    kill_bridges(scratch)
    assert len(sandboxes_left()) == 1
    scratch.resume()

    assert {"half.txt", "rest.txt"} <= scratch.files()
    assert not sandboxes_left()


def an_agent_outlives_its_bridges(scratch, sandbox):
    script = """
        echo . >>starts; say "one in $PWD"; touch "$SIGNALS/FIRST"; wait_for GO; rm "$SIGNALS/GO"
        say two; touch "$SIGNALS/SECOND"; wait_for AGAIN; say three; test ! -e "$SIGNALS/GO" || exit
    """
    set_up(scratch, sandbox, {"a": script})
    running = scratch.start()
    signals = signals_once(scratch, running, "FIRST")
    scratch.until(lambda: "one in" in transcripts(scratch))

    kill_bridges(scratch)
    signals.put("GO")
    signals_once(scratch, running, "SECOND")
    running.kill()
    kill_bridges(scratch)
    signals.put("AGAIN")
    done = scratch.resume()

    assert (done.task("a")["attempts"], done.report["cost_usd"], scratch.sh("cat starts")) == (1, 0.25, ".")
    assert [transcripts(scratch).count(word) for word in ("one in", "two", "three")] == [1, 1, 1]


def an_outage_costs_no_attempt(scratch, sandbox, begin, end):
    """It begins once as a gate is about to start, and once as an agent is."""
    scripts = {"a": 'touch a "$SIGNALS/READY"; wait_for GO', "b": "touch b"}
    set_up(scratch, sandbox, scripts, "true", max_retries=0, approvals={"landing_paths": ["a"]})
    scratch.steps[1]["depends_on"] = ["a"]
    running = scratch.start()
    signals = signals_once(scratch, running, "READY")
    running.process.send_signal(signal.SIGSTOP)
    signals.put("GO")
    scratch.until((scratch.repo / ".sdd/runtime/jobs" / signals.folder.name / "released").exists)
    begin()
    running.process.send_signal(signal.SIGCONT)
    scratch.until(lambda: list(scratch.repo.glob(".sdd/runtime/jobs/*/outage")))
    end()
    card_number(scratch, running, 1)
    begin()
    scratch.cli("approve", "a")
    scratch.until(lambda: scratch.records("provider.paused"))
    assert "sandbox failed" in scratch.records("provider.paused")[0]["data"]["reason"]
    end()
    done = running.finish()
    assert [done.task(name)["attempts"] for name in scripts] == [1, 1]


def cleanup_finds_a_stray(scratch, sandbox, sandboxes_left):
    set_up(scratch, sandbox, {"a": 'touch "$SIGNALS/READY"; wait_for NEVER'})
    running = scratch.start()
    signals_once(scratch, running, "READY")
    running.kill()
    kill_bridges(scratch)
    (name,) = sandboxes_left()

    assert scratch.cli("cleanup", "--json").report["sandboxes"] == [], "its job can still be resumed"
    shutil.rmtree(scratch.repo / ".sdd")

    assert name in scratch.cli("cleanup").out and not sandboxes_left()


def a_hard_stop_reaches_the_agent(scratch, sandbox):
    script = """trap 'echo bye >last.txt; exit 1' TERM; touch "$SIGNALS/READY"; wait_for NEVER"""
    set_up(scratch, sandbox, {"a": script})
    running = scratch.start()
    signals_once(scratch, running, "READY")

    scratch.cli("stop", "--hard")
    running.finish(None)

    assert scratch.sh("git log --all --format= --name-only -- last.txt") == "last.txt"


def card_number(scratch, running, number):
    def cards():
        assert running.process.poll() is None, running.finish(None)
        return [record["data"]["card"] for record in scratch.records("approval.requested")]

    scratch.until(lambda: len(cards()) >= number)
    return cards()[number - 1]


def denials(scratch):
    return [record["data"]["rule"] for record in scratch.records("tool.denied")]


def a_held_call_waits_through_a_crash(scratch, sandbox, reach="inside its sandbox", **settings):
    """The links are made after the start, and one of them in HOME, so the run's own disk has neither."""
    script = """
        ln -s "$PWD/conf" ~/way; ln -s conf/vault notes.md
        call 'cat ~/way/vault >leak'; call 'cat n*.md >leak'; call 'cd ~/way && cat vault >../leak'; rm notes.md
        call 'echo >$BERNSTEIN_SIGNAL_DIR/REPLY-1'; call 'touch forbidden'; call 'echo 1 >allowed'
        call 'cp README.md approved'; call 'cp README.md rejected'
    """
    rules = {"deny": ["shell(touch)"], "ask": ["shell(cp)"], "sensitive": ["conf/vault"]}
    set_up(
        scratch, sandbox, {"a": HOOKED + script}, None, {"conf/vault": "x\n"}, permissions=rules, **settings
    )
    running = scratch.start()
    card = card_number(scratch, running, 1)
    assert card["blast_radius"] == f"runs cp; changes approved; {reach} (held by ask shell(cp))"

    running.kill()
    assert "Run cp README.md approved" in scratch.cli("pending").out
    running = scratch.launch("resume", "--non-interactive", "--json-status")
    scratch.until(lambda: len(scratch.records("agent.started")) == 2)
    scratch.cli("approve", "a")
    assert card_number(scratch, running, 2)["action"] == "Run cp README.md rejected"
    running.kill()
    scratch.cli("reject", "a", "-m", "One will do.")
    done = scratch.resume()

    assert (done.task("a")["attempts"], done.report["cost_usd"]) == (1, 0.25)
    assert scratch.sh("git diff --name-only HEAD^").split() == ["allowed", "approved", "told.txt"]
    assert denials(scratch) == [
        *["sensitive: conf/vault"] * 3,
        "critical: no agent writes to the user's checkout or to the run's files",
        "deny shell(touch)",
        "rejected by the user: One will do.",
    ]
    assert "One will do." in scratch.sh("cat told.txt") and len(scratch.records("approval.requested")) == 2


def only_the_worktree_is_within_reach(scratch, sandbox, monkeypatch):
    home, repo = scratch.here / "home", scratch.repo
    private = [
        home / ".ssh/id",
        home / ".codex/auth.json",
        repo / "untracked",
        scratch.here / WORKSPACES / "other/agent-1/other/file",
    ]
    kept = [
        repo / "README.md",
        repo / ".git/config",
        repo / ".git/objects/new",
        repo / ".git/hooks/pre-commit",
    ]
    kept += [home / ".profile", home / ".claude/settings.json", repo / ".sdd/runtime/requests/new"]
    unreadable = [*private, repo / ".git/config", repo / ".sdd/audit.key", repo / ".sdd/audit.log"]
    tries = f"""
        for file in {shlex.join(map(str, unreadable))} '{repo}'/.sdd/runtime/jobs/*/*.json; do cat "$file"; done
        for file in {shlex.join(map(str, kept))}; do (echo spoilt >>"$file"); done
        cd '{scratch.here}' && python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect("socket"); print(1)'
        grep -ls made-up-token /proc/[0-9]*/environ
    """
    script = """
        sh tries >seen.txt 2>/dev/null; cat ~/.claude/login >login.txt; echo talk >~/.claude/conversation
        git switch -qc mine && git add -A && git commit -qm mine && git log --format='%an %s' mine main >log.txt
    """
    scratch.env["DEPLOY_TOKEN"] = "made-up-token-for-tests"
    gate = 'test -z "$(sh tries 2>/dev/null; cat ~/.claude/login)"'
    set_up(scratch, sandbox, {"a": script}, gate, {"tries": tries})
    for path in (*private, home / ".claude/login"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("private")
    monkeypatch.chdir(scratch.here)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        listener.listen()
        scratch.run()

    assert scratch.sh("cat seen.txt") == ""
    assert not [path for path in kept if path.exists() and "spoilt" in path.read_text()]
    assert (scratch.sh("cat login.txt"), (home / ".claude/conversation").read_text()) == ("private", "talk\n")
    assert scratch.sh("cat log.txt; git branch") == "Dev mine\nDev start\n* main"


def only_listed_hosts_are_reached(scratch, sandbox):
    with serving() as (listed, by_listed), serving() as (other, by_other):
        fetch = "python3 -c 'import sys, urllib.request as it; it.urlopen(sys.argv[1]).read()'"
        tries = f"""
            for url in http://127.0.0.1:{listed} http://127.0.0.1:{other}; do
              {fetch} $url/$1; no_proxy= NO_PROXY= {fetch} $url/$1-by-proxy
            done 2>/dev/null; true
        """
        scripts = {"a": "sh tries agent; echo . >>tried"}
        set_up(scratch, sandbox | {"gate_network": "none"}, scripts, "sh tries gate", {"tries": tries})

        scratch.run("--allow-network", f"127.0.0.1:{listed}")
        assert (by_listed, by_other) == (["/agent", "/agent-by-proxy"], [])
        assert f"refused a connection to '127.0.0.1:{other}'" in transcripts(scratch)

        scratch.run("--fresh")
        assert by_other == ["/agent", "/agent-by-proxy"]
