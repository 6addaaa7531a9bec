// One task: what was asked, what was done, what shows that it was, and what it took.

import { get, runPath, taskPath } from "./api.js";
import { inColumns, columnOf, marks, specsOf } from "./board.js";
import { ASKS, cardBody } from "./cards.js";
import { diff, focusLine, sizeOf } from "./diff.js";
import { byId, command, counted, duration, empty, facts, h, money, pill, plain, show, someOf, stateOf, when, withCode } from "./dom.js";
import { commentsOf } from "./drafts.js";
import { runUrl, taskUrl } from "./places.js";
import { previewCard } from "./preview.js";
import { actions, reply, takesReply } from "./reply.js";
import { loadScreenshots, screenshots } from "./screenshots.js";

const TABS = { change: "Change", gates: "Gates", log: "Log", attempts: "Attempts" };
const PROOFS = {
  signal: "Its completion signal fails without the change and passes with it.",
  tests_first: "Tests that another agent wrote first fail without the change and pass with it.",
  tests: "Its own tests fail without the change and pass with it.",
  review: "A reviewer held the change against the request, and passed it.",
};
const PURPOSES = { work: "Author", resolve: "Resolver", review: "Reviewer", test: "Tester" };

// The board's order as it was on coming from there, so that stepping is not upset by tasks that move.
let order = { ids: [] }, firstTab = {}, boardUrl;
addEventListener("hashchange", (event) => {
  const from = new URL(event.oldURL).hash;
  if (!from.includes("/tasks/")) [order, firstTab, boardUrl] = [{ ids: [] }, {}, from || "#/"];
});

const click = (id) => () => byId(id)?.click();
export const TASK_KEYS = {
  j: click("next"), k: click("previous"), u: click("undo"), Escape: click("back"), s: (event) => event.repeat || byId("seen")?.click(),
  n: () => diff.step(1), p: () => diff.step(-1), c: () => focusLine(), r: () => byId("reply-text")?.focus(),
};

// Moving among tasks and tabs leaves no trail, so that Back leads to the board.
const inPlace = (href) => ({ href, onclick: (event) => { if (!event.ctrlKey && !event.metaKey) { event.preventDefault(); location.replace(href); } } });

export async function taskView(page) {
  const { board, place } = page, path = runPath(place.run, `/${taskPath(place.task)}`);
  const task = await get(path), name = `${task.run_id} ${task.id}`;
  // `latest` will name another run one day, and this URL has to go on naming this task.
  if (place.run !== task.run_id) return location.replace(taskUrl(task.run_id, task.id, place.tab)) ?? (() => {});
  if (order.run !== board.run_id || !order.ids.includes(task.id)) {
    const ids = Object.values(inColumns(board, await specsOf(board))).flat().map((it) => it.id);
    order = { run: board.run_id, ids: ids.includes(task.id) ? ids : [task.id, ...ids] };
  }
  if (firstTab.name !== name) firstTab = { name, tab: ["claimed", "in_progress"].includes(task.status) ? "log" : "change" };
  const tab = Object.hasOwn(TABS, place.tab) ? place.tab : firstTab.tab;
  const logs = ["log", "gates"].includes(tab) && (await get(`${path}/logs`));
  const pages = await loadScreenshots(task, path);
  const key = `${name} ${task.change}`, mayComment = page.mayAct && takesReply(task);
  await diff.load(task.change && `${path}/changes`, key, { store: commentsOf(task.run_id, task.id), mayComment, onChange: () => page.redraw() });

  return () => {
    const follows = tab === "log" && scrollY > 0 && scrollY + innerHeight > document.body.scrollHeight - 60;
    const count = { gates: task.gates.length, attempts: task.attempts, change: diff.files.length };
    show(byId("task-head"), head(page, task));
    show(byId("task-tabs"), Object.entries(TABS).map(([it, label]) =>
      h("a", { ...inPlace(taskUrl(task.run_id, task.id, it)), "aria-current": it === tab && "page" }, label, count[it] > 0 && h("span.count", {}, count[it]))));
    show(byId("task-body"), h("div.stack", { "data-key": `${name} ${tab}` }, { change, gates, log, attempts }[tab](task, logs, pages)));
    show(byId("task-side"), previewCard(page, task, path), side(page, task, tab));
    show(byId("reply"), reply(page, task, { isRead: !task.change || diff.shows(key), onSeen: () => goToUnseen(page.board, task) }));
    byId("diff").hidden = tab !== "change";
    if (follows) scrollTo(0, document.body.scrollHeight);
  };
}

// Someone who steps quickly is ahead of the board at hand.
const justSeen = new Set();
addEventListener("hashchange", () => byId("task").hidden && justSeen.clear());

function goToUnseen(board, task) {
  justSeen.add(task.id);
  const unseen = new Set(board.tasks.filter((it) => columnOf(it) === "review" && !justSeen.has(it.id)).map((it) => it.id));
  const at = order.ids.indexOf(task.id), next = [...order.ids.slice(at), ...order.ids, ...unseen].find((id) => unseen.has(id));
  location.replace(next ? taskUrl(task.run_id, next) : wayBack(board));
}

const wayBack = (board) => (board.is_latest || boardUrl === "#/" ? "#/" : runUrl(board.run_id));

function head(page, task) {
  const at = order.ids.indexOf(task.id);
  const step = (id, label, sign, to) => h("a.button.plain", { id, "aria-label": label, title: label, ...(to ? inPlace(taskUrl(task.run_id, to)) : { "aria-disabled": "true" }) }, sign);
  const isStuck = ["failed", "blocked"].includes(task.status);
  return [
    h("div.row.crumbs", {}, h("a", { id: "back", href: wayBack(page.board) }, `← ${page.board.name}`), h("span.grow"),
      h("span.quiet.number", {}, `${at + 1} of ${order.ids.length.toLocaleString()}`),
      step("previous", "Previous task (k)", "‹", order.ids[at - 1]), step("next", "Next task (j)", "›", order.ids[at + 1])),
    h("h1", { id: "task-title" }, plain(task.title)),
    h("div.row", {}, h("div.row.grow.marks", {}, pill(stateOf(task)), marks(task), h("code.quiet", {}, task.id)), h("div.row", { "data-key": task.id }, actions(page, task))),
    !task.is_newest && h("p.notice.idle", {}, h("a", { href: taskUrl("latest", task.id) }, "A later run has this task too. Go there.")),
    task.reason && !task.cards.length && h(`p.notice.words.${task.status === "failed" ? "bad" : isStuck ? "warn" : "idle"}`, {}, h("span", {}, withCode(task.reason))),
    task.activity && h("p.notice.work", {}, h("code", {}, plain(task.activity))),
    task.cards.map((card) => h("article.card.approval.warn", { "data-key": card.hash }, h("h2", {}, ASKS[card.kind]), cardBody(card))),
    takenOver(task),
  ];
}

function takenOver(task) {
  return task.checkout && h("div.notice.work.checkout", {}, h("span", {}, "Its work is in this folder on the server's machine. Submit it when you are done."), command(task.checkout));
}

const words = (title, text, mark) => text && h("section.said", {}, h("h3.row", {}, title, mark), h("p.words", {}, withCode(text)));

function change(task, _, pages) {
  const failing = task.gates.filter((it) => !isClean(it));
  return [
    h("div.card.list", {},
      words("Request", task.description || task.title),
      task.signals.length > 0 && words("Must be true", task.signals.join("\n")),
      task.notes.map((it) => words("You said", it)),
      words(task.answer == null ? "The author's closing words" : "Why nothing changed", task.answer ?? task.summary),
      words("The reviewer", task.review, task.review_decision && pill(task.review_decision)),
      words("Findings", task.findings.join("\n"))),
    screenshots(pages),
    failing.length > 0 && h("div.card.list", { "data-key": "gates" }, failing.map(gate)),
    !task.change && task.answer == null && h("div.card", {}, empty(task.done_elsewhere ? `${task.by} marked it as done elsewhere. Nothing was verified.` : task.status === "closed" ? "It has no change of its own." : "It has no saved change yet.")),
  ];
}

const isClean = (result) => ["passed", "skipped"].includes(result.status);

function gate(result) {
  const findings = result.findings.map((it) => `${it.path}${it.line ? `:${it.line}` : ""}: ${it.message}`);
  const output = [...findings, result.output].join("\n").trim();
  const title = [pill(result.status), h("b", {}, result.gate), h("span.grow.quiet", {}, result.summary), h("span.quiet", {}, result.seconds >= 0.05 && duration(result.seconds))];
  if (!output) return h("div.verdict", {}, title);
  return h("details", { open: !isClean(result) && "" }, h("summary.verdict", {}, title), h("pre", {}, plain(output)));
}

const isOfGates = (log) => /\.gates-\d+\.log$/.test(log.name);
const logOf = (it, isOpen) => h("details.card.list", { "data-key": it.name, open: isOpen && "" }, h("summary.verdict", {}, h("code.grow", {}, it.name)),
  it.truncated && h("p.verdict.quiet", {}, withCode("This is its end. `bernstein logs` has it all.")),
  h("pre", {}, it.name.endsWith(".transcript.log") ? entries(plain(it.text)) : plain(it.text).trimEnd()));

// In a transcript, an entry's further lines are indented, so none can pass for an entry.
const entries = (text) => text.trimEnd().split(/\n(?=\d\d:\d\d:\d\d )/).map((entry) => {
  const [, clock, kind, said] = entry.match(/^(?:(\d\d:\d\d:\d\d) (\S+) +)?(.*)$/s);
  return h("span.entry", { "data-kind": kind }, h("span.quiet.wide", {}, clock), h("span.quiet", {}, kind), h("span", {}, said.replaceAll(`\n${" ".repeat(18)}`, "\n")));
});

// The latest verdict, and then the output of each round, the latest first.
function gates(task, logs) {
  const rounds = logs.filter(isOfGates).toReversed();
  if (!task.gates.length && !rounds.length) return h("div.card", {}, empty("The gates have said nothing of it in this run."));
  return [
    task.gates.length > 0 && h("div.card.list", {}, task.gates.toSorted((a, b) => isClean(a) - isClean(b) || b.seconds - a.seconds).map(gate)),
    rounds.map((it, index) => logOf(it, index === 0)),
  ];
}

function log(task, logs) {
  const progress = task.progress.map((it) => `${when(it.timestamp)}  ${it.percent == null ? "" : `${it.percent}%  `}${it.message}`);
  const all = [...logs.filter((it) => !isOfGates(it)), ...(progress.length ? [{ name: "Progress", text: progress.join("\n") }] : [])];
  return all.length ? all.map((it) => logOf(it, true)) : h("div.card", {}, empty("No agent has worked on it in this run."));
}

function attempts(task) {
  if (!task.sessions.length) return h("div.card", {}, empty("No agent has worked on it in this run."));
  const session = (it) => h("div.verdict.session", {}, h("b", {}, PURPOSES[it.purpose]), h("span.grow.quiet", {}, [it.agent, it.model].filter(Boolean).join(" · ")),
    it.is_live ? pill("in_progress") : it.verdict ? pill(it.verdict) : it.failure && h("span.tag.bad", {}, it.failure.replaceAll("_", " ")),
    h("span.quiet.number", {}, duration(it.seconds)), h("span.number", {}, money(it.cost_usd)));
  return [...new Set(task.sessions.map((it) => it.attempt))].map((number) => h("section.card.list", {},
    h("h3", {}, number ? `Attempt ${number}` : "Before the first attempt"), task.sessions.filter((it) => it.attempt === number).map(session),
    task.setbacks.filter((it) => it.attempt === number).map((it) => words("Why it did not land", it.reason))));
}

function side(page, task, tab) {
  const link = (id) => h("a.line-of-own", inPlace(taskUrl(task.run_id, id)), page.board.tasks.find((it) => it.id === id)?.title ?? id);
  const links = (ids) => ids.length > 0 && [ids.slice(0, 8).map(link), ids.length > 8 && `and ${ids.length - 8} more`];
  const answered = task.approvals.filter((it) => it.by || it.note);
  const answer = (it) => h("div.answer", {}, h("div.row", {}, pill(it.outcome), h("b", {}, it.by)), it.note && h("p.words", {}, it.note),
    h("small", {}, it.kind === "tool" ? `${it.action} · ` : "", when(Date.parse(it.at) / 1000)));
  const file = (it, index) => h("button.file-link", { title: it.path, onclick: () => diff.goTo(index) }, h("code", {}, h("bdi", {}, it.path)), sizeOf(it));
  const proof = task.status === "closed" ? task.proof : task.proof_so_far;
  return [
    (proof.length > 0 || task.unproven) && h(`section.card.padded.proof.${task.unproven ? "warn" : "good"}`, {}, h("h3.ink", {}, task.unproven ? "Unproven" : "Proof"),
      task.unproven ? h("p", {}, "No check needs this change, and it had no review. Only reading it shows whether it was done.") : proof.map((it) => h("p", {}, PROOFS[it]))),
    answered.length > 0 && h("section.card.padded", {}, h("h3", {}, "Approvals"), answered.map(answer)),
    h("section.card.padded", {}, facts({
      Cost: task.sessions.length > 0 && money(task.cost_usd), "Agents' time": task.seconds > 0 && duration(task.seconds),
      Attempts: task.attempts > 0 && (task.status === "closed" ? `${task.attempts}` : `${task.attempts} of ${Math.max(task.attempts, task.attempts_allowed)}`),
      "By hand": task.by, Role: task.role, Agent: [task.agent, task.model].filter(Boolean).join(" · "), Commit: task.commit && h("code", {}, task.commit.slice(0, 10)),
      "Sent by": task.sent_by, Trust: task.trust !== "operator" && task.trust, Owns: task.owned_files.join(", "),
      "Depends on": links(task.depends_on), "Needed by": links(task.dependents),
    })),
    tab === "change" && diff.files.length > 1 && h("section.card.files", {}, h("h3", {}, counted(diff.files.length, "file")), someOf(page, `files ${task.id}`, diff.files, 100, file)),
  ];
}
