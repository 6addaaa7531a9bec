// A run's tasks in columns by state, under what needs the user.

import { cached, runPath } from "./api.js";
import { byId, counted, duration, h, money, pill, someOf, stateOf, tone, word } from "./dom.js";
import { hasUnsent } from "./drafts.js";
import { taskUrl } from "./places.js";
import { recap } from "./recap.js";

const FIRST_SHOWN = 20;
const COLUMNS = {
  needs: ["Needs you", "warn", "Nothing is stuck."],
  waiting: ["Waiting", "idle", "Nothing waits."],
  working: ["In progress", "work", "No agent is at work."],
  review: ["To review", "gate", "Nothing is left to read."],
  done: ["Done", "good", "What you have seen comes here."],
};
const specs = cached(), prepared = new WeakMap();
let filter = "";

export const specsOf = (board) => specs(runPath(board.run_id, "/specs"), board.tasks.length);

export function columnOf(task) {
  const colour = tone(stateOf(task));
  if (task.status === "closed") return task.seen || task.skipped || task.undone || task.done_elsewhere ? "done" : "review";
  if (task.status === "cancelled" || task.settled_later) return "done";
  if (task.has_card || colour === "warn" || colour === "bad") return "needs";
  return colour === "idle" ? "waiting" : "working";
}

// What has no proof is read first. Otherwise what was sent last comes first, and a plan keeps its order.
function sorted(board, known) {
  if (!prepared.has(board)) {
    const entry = (task) => ({
      task, column: columnOf(task), added: known[task.id]?.added_at ?? 0, doubt: task.seen ? 0 : 2 * task.unproven + (task.findings.length > 0),
    });
    prepared.set(board, board.tasks.map(entry).sort((a, b) => b.doubt - a.doubt || b.added - a.added));
  }
  return prepared.get(board);
}

// Every word of the filter has to be there, in any order.
export function inColumns(board, known) {
  const columns = Object.fromEntries(Object.keys(COLUMNS).map((name) => [name, []])), words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const textOf = (task) => [
    task.id, task.title, task.role, word(stateOf(task)), task.unproven ? "unproven" : task.proof, task.agent, task.model, task.reason, known[task.id]?.description,
  ].join(" ").toLowerCase();
  for (const it of sorted(board, known)) if (words.every((word) => (it.text ??= textOf(it.task)).includes(word))) columns[it.column].push(it.task);
  return columns;
}

export async function boardView(page) {
  const { board } = page, known = await specsOf(board);
  return () => h("div.stack", {}, recap(page), board.tasks.length ? tasks(page, known) : firstSteps(page));
}

function firstSteps(page) {
  return h("div.card.welcome", {}, h("h2", {}, "No tasks yet"),
    h("p.quiet", {}, "Agents work side by side, and only what passes the gates lands. Each change then waits here for you to read it."),
    page.mayAct && h("button.primary", { onclick: () => byId("new").click() }, "Send a goal, a task or a plan"));
}

function tasks(page, known) {
  const { board } = page, columns = inColumns(board, known), found = Object.values(columns).flat();
  const oninput = (event) => { filter = event.target.value; page.redraw(); };
  const jump = (name) => h(`button.chip.${COLUMNS[name][1]}`, { onclick: () => byId(`column-${name}`).scrollIntoView() }, `${COLUMNS[name][0]} ${columns[name].length}`);
  const [next] = columns.review;
  return h("div.stack", { "data-key": "tasks" },
    h("div.row.tools", {},
      h("input", { id: "filter", type: "search", value: filter, placeholder: "Filter by any words", "aria-label": "Filter tasks", oninput }),
      h("span.grow.quiet", { id: "found", role: "status" }, `${filter.trim() ? `${found.length.toLocaleString()} of ` : ""}${counted(board.tasks.length, "task")}`),
      next && h("a.button.primary", { id: "review", href: taskUrl(board.run_id, next.id) }, `Review ${counted(columns.review.length, "change")}`)),
    board.running_gates.filter((it) => !it.task).map((it) => h("p.notice.work", {}, h("b", {}, `Checking ${board.branch}`),
      h("span", {}, `${it.gate} has run for ${duration(it.seconds)} `, h("code", {}, it.last_line)))),
    h("div.chips", {}, Object.keys(COLUMNS).filter((name) => columns[name].length).map(jump)),
    h(filter ? "div.board.filtered" : "div.board", {}, Object.entries(COLUMNS).map(([name, [title, colour, nothing]]) =>
      h(`section.column.${colour}${columns[name].length ? "" : ".vacant"}`, { id: `column-${name}`, "data-key": name, "aria-label": title },
        h("h2", {}, title, h("span.count", {}, columns[name].length.toLocaleString())),
        someOf(page, `${board.run_id} ${name}`, columns[name], FIRST_SHOWN, (task) => tile(board, task)),
        !columns[name].length && h("p.nothing", {}, filter.trim() ? "None match." : nothing)))));
}

function tile(board, task) {
  const note = task.activity ?? (task.status === "closed" ? task.answer : task.reason);
  const figures = [task.attempts > 1 && `try ${task.attempts}`, task.seconds >= 1 && duration(task.seconds), task.agent && (task.cost_usd == null ? "cost unknown" : task.cost_usd > 0 && money(task.cost_usd))];
  return h("a.tile", { "data-key": task.id, href: taskUrl(board.run_id, task.id) },
    h("b", {}, task.title),
    note && h("p.remark", {}, note),
    h("div.row.marks", {}, pill(task.has_card && task.status !== "failed" ? "pending_approval" : stateOf(task)), marks(task),
      hasUnsent(board.run_id, task.id) && h("span.tag.gate", {}, "unsent draft")),
    h("div.foot", {}, h("code", {}, task.id), h("span", {}, figures.filter(Boolean).join(" · "))));
}

export const marks = (task) => [
  task.unproven && h("span.tag.warn", {}, "unproven"),
  task.proof.map((it) => h("span.tag", { title: "Its proof" }, `✓ ${it.replace("_", " ")}`)),
  task.findings.length > 0 && h("span.tag.warn", {}, counted(task.findings.length, "finding")),
  task.settled_later && h("span.tag", {}, "taken up later"),
  task.seen && h("span.tag", {}, "seen"),
];
