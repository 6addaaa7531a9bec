// One task, in a drawer: its change with the gates' verdict, its logs and its facts.

import { get, getText, taskPath } from "./api.js";
import { byId, duration, empty, h, money, pill, show, when } from "./dom.js";

const MOST_LINES = 4000;
const TABS = { Change: change, Logs: logs, Details: details };
const ACTIONS = [
  ["Retry", "reopen", ["failed", "blocked"]],
  ["Do first", "prioritize", ["planned", "open"]],
  ["Suspend", "block", ["open", "claimed", "in_progress"]],
];
let current, tab, known = {};

export const drawer = {
  async open(id, page) {
    const status = page.status.tasks.find((task) => task.id === id)?.status;
    current = id;
    tab = { planned: "Details", open: "Details", claimed: "Logs", in_progress: "Logs" }[status] ?? "Change";
    byId("steer").onsubmit = async (event) => {
      event.preventDefault();
      if (await page.act(taskPath(id, "/steer"), { message: byId("steer-text").value }, "Passed on.")) event.target.reset();
    };
    byId("steer").reset();
    for (const part of ["head", "actions", "body"]) show(byId(`task-${part}`));
    byId("task").showModal();
    await drawer.draw(page);
  },

  async draw(page) {
    if (!byId("task").open) return;
    const [id, shown] = [current, tab];
    const task = await get(taskPath(id));
    const content = await TABS[shown](task);
    if (id !== current || shown !== tab) return;
    const isOver = ["closed", "cancelled"].includes(task.status);
    const button = (label, verb, kind = "") => h(`button${kind}`, { "data-key": verb, onclick: () => page.act(taskPath(id, `/${verb}`)) }, label);
    const choose = (name) => () => { tab = name; drawer.draw(page); };
    show(byId("task-head"), h("h2", { id: "task-title" }, task.title), h("p.row", {}, pill(task.status), h("code.quiet", {}, task.id)),
      task.terminal_reason && h("p", {}, task.terminal_reason));
    show(byId("task-actions"), page.mayAct && !isOver && [
      ACTIONS.filter(([, , statuses]) => statuses.includes(task.status)).map(([label, verb]) => button(label, verb)),
      button("Cancel task", "cancel", ".danger"),
    ]);
    byId("steer").hidden = !page.mayAct || isOver;
    show(byId("task-tabs"), Object.keys(TABS).map((name) => h("button", { "aria-current": name === tab && "true", onclick: choose(name) }, name)));
    const body = byId("task-body"), wasAtEnd = body.scrollHeight - body.scrollTop - body.clientHeight < 40;
    show(body, h("div.stack", { "data-key": tab }, content));
    if (tab === "Logs" && wasAtEnd) body.scrollTop = body.scrollHeight;
  },
};

async function change(task) {
  const version = `${task.id} ${task.created_at} ${task.version}`;
  if (known.version !== version) known = { version, diff: await getText(taskPath(task.id, "/diff")).catch((error) => (error.status === 409 ? "" : Promise.reject(error))) };
  const diff = known.diff, gates = await get(taskPath(task.id, "/gates"));
  return [
    gates.length > 0 && h("div.panel", {}, gates.toSorted((a, b) => isClean(a) - isClean(b) || b.seconds - a.seconds).map(gate)),
    diff ? files(diff) : empty("It has no saved change yet."),
  ];
}

const isClean = (result) => ["passed", "skipped"].includes(result.status);

function gate(result) {
  const findings = result.findings.map((it) => `${it.path}${it.line ? `:${it.line}` : ""}: ${it.message}`);
  const output = [...findings, result.output].join("\n").trim();
  const head = [pill(result.status), h("b", {}, result.gate), h("span.grow.quiet", {}, result.summary), h("span.quiet", {}, result.seconds >= 0.05 && duration(result.seconds))];
  if (!output) return h("div.verdict", {}, head);
  return h("details", { open: !isClean(result) && "" }, h("summary.verdict", {}, head), h("pre", {}, plain(output)));
}

function files(diff) {
  const lines = diff.replace(/\n$/, "").split("\n"), found = [];
  let file, before, after;
  for (const line of lines.slice(0, MOST_LINES)) {
    const hunk = line.match(/^@@ -(\d+)(?:,\d+)? \+(\d+)/);
    const add = (kind, left, right) => file.rows.push(h(`div.line.${kind}`, {}, h("i", {}, left), h("i", {}, right), h("code", {}, plain(line))));
    if (line.startsWith("diff --git ") || !file) {
      found.push((file = { name: line.replace(/^diff --git .* "?b\//, ""), rows: [], added: 0, removed: 0, inHunk: false }));
    } else if (hunk) {
      [before, after, file.inHunk] = [+hunk[1], +hunk[2], true];
      add("hunk");
    } else if (!file.inHunk || line[0] === "\\") {
      if (!/^(index |--- |\+\+\+ |new file mode 100644)/.test(line)) add("hunk");
    } else if (line[0] === "+") {
      file.added++;
      add("added", "", `${after++}`);
    } else if (line[0] === "-") {
      file.removed++;
      add("removed", `${before++}`);
    } else add("same", `${before++}`, `${after++}`);
  }
  return [
    found.map((it) => h("section.panel", {},
      h("h3.row", {}, h("code.grow", {}, plain(it.name)), h("span.good.ink", {}, `+${it.added}`), h("span.bad.ink", {}, `−${it.removed}`)),
      h("div.diff", {}, it.rows))),
    lines.length > MOST_LINES && empty(`${lines.length - MOST_LINES} more lines are not shown. \`bernstein diff\` has them all.`),
  ];
}

// Colour codes are dropped. Characters that hide or reorder text are spelt out, so that a diff reads as it runs.
const plain = (text) => text.replace(/\x1b\[[0-9;]*m/g, "")
  .replace(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069]/g, (it) => `‹U+${it.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}›`);

async function logs(task) {
  const found = await get(taskPath(task.id, "/logs"));
  const progress = task.progress_log.map((it) => `${when(it.timestamp)}  ${it.percent == null ? "" : `${it.percent}%  `}${it.message}`);
  if (progress.length) found.push({ name: "Progress", text: progress.join("\n") });
  if (!found.length) return empty("No agent has worked on it yet.");
  return found.map((log) => h("section.panel", { "data-key": log.name }, h("h3", {}, h("code", {}, log.name)), h("pre", {}, log.truncated && "…", plain(log.text))));
}

function details(task) {
  const facts = {
    Description: task.description, "The agent's summary": task.result_summary,
    Proof: task.proof.join(", ") || (task.commit && "none"), Findings: task.findings.join("\n"), "The reviewer": task.review, Role: task.role, Priority: `${task.priority}`,
    "Waits for": task.depends_on.join(", "), Owns: task.owned_files.join(", "), Trust: task.trust,
    "Must be true": task.completion_signals.map((it) => `${it.type}: ${it.value}`).join("\n"),
    Retries: `${task.retry_count} of ${task.max_retries}`, Cost: task.cost_usd != null && money(task.cost_usd),
    Created: when(task.created_at), Commit: task.commit,
  };
  return h("dl.details", {}, Object.entries(facts).filter(([, value]) => value).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}
