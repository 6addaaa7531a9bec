// The task graph, and the list under it.

import { get } from "./api.js";
import { counted, duration, empty, h, money, pill, tone, word } from "./dom.js";

const NODE = { width: 196, height: 54, across: 56, down: 12 };
const MOST_NODES = 150, MOST_ROWS = 200;
const URGENCY = ["warn", "bad", "work", "gate", "idle", "good"];
const urgency = (task) => URGENCY.indexOf(task.unproven ? "gate" : tone(task.status));
let filter = "";

const proofOf = (task) => (task.unproven ? "unproven" : task.proof.join(", "));

export async function tasksView(page) {
  const all = page.status.tasks.toSorted((a, b) => b.unproven - a.unproven);
  if (!all.length) return h("div.card", {}, empty("No tasks yet. Describe a goal above, or POST one to /tasks."));
  const found = all.filter((task) => `${task.id} ${task.title} ${task.role} ${word(task.status)} ${proofOf(task)}`.toLowerCase().includes(filter));
  // Of very many, those that matter most are kept, in plan order.
  const urgent = found.toSorted((a, b) => urgency(a) - urgency(b));
  const first = (count) => { const kept = new Set(urgent.slice(0, count)); return found.filter((task) => kept.has(task)); };
  const oninput = (event) => { filter = event.target.value.toLowerCase(); page.refresh(); };
  const { edges } = await get("tasks/graph");
  return h("div.stack", {},
    graph(page, first(MOST_NODES), edges),
    h("div.card.list", { "data-key": "list" },
      h("div.row.list-head", {}, h("h2.grow", {}, counted(found.length, "task")),
        h("input", { type: "search", value: filter, placeholder: "Filter", "aria-label": "Filter tasks", oninput })),
      first(MOST_ROWS).map((task) => row(page, task)),
      found.length > MOST_ROWS && empty(`The ${MOST_ROWS} most pressing are shown. Filter to find the rest.`)));
}

function row(page, task) {
  const agent = task.agent ? [task.agent, task.model].filter(Boolean).join(" · ") : task.role;
  return h("button.task-row", { "data-key": task.id, onclick: () => page.open(task.id) },
    pill(task.status),
    h("span.what", {}, h("b", {}, task.title), h("small", {}, task.activity ?? task.reason ?? outcome(task))),
    h("span.quiet.wide", {}, agent, task.attempts > 1 && ` · try ${task.attempts}`),
    h("span.quiet.number.wide", {}, task.seconds ? duration(task.seconds) : ""),
    h("span.number", {}, task.agent ? money(task.cost_usd) : ""));
}

function outcome(task) {
  if (task.unproven) return [task.id, " · ", h("span.warn.ink", {}, "unproven")];
  const findings = task.findings.length > 0 && counted(task.findings.length, "finding");
  return [task.id, task.answer != null && "no change", task.proof.length > 0 && `proof: ${proofOf(task)}`, findings].filter(Boolean).join(" · ");
}

// A task stands one column after the last that it waits for, level with those where there is room.
function layOut(tasks, edges) {
  const needs = new Map(tasks.map((task) => [task.id, []]));
  for (const edge of edges) needs.get(edge.to).push(edge.from);
  const depths = new Map();
  const depth = (id) => depths.get(id) ?? depths.set(id, Math.max(-1, ...needs.get(id).map(depth)) + 1).get(id);
  const columns = [], places = new Map();
  for (const task of tasks) (columns[depth(task.id)] ??= []).push(task.id);
  const level = (id) => needs.get(id).reduce((sum, need) => sum + places.get(need).y, 0) / (needs.get(id).length || 1);
  columns.forEach((column, index) => {
    let free = 0;
    for (const id of column.toSorted((a, b) => level(a) - level(b))) {
      places.set(id, { x: index * (NODE.width + NODE.across), y: (free = Math.max(free, level(id))) });
      free += NODE.height + NODE.down;
    }
  });
  return places;
}

function graph(page, tasks, allEdges) {
  const shown = new Map(tasks.map((task) => [task.id, task]));
  const edges = allEdges.filter((edge) => shown.has(edge.from) && shown.has(edge.to));
  if (!edges.length) return null;
  const places = layOut(tasks, edges), px = (number) => `${number}px`;
  const width = Math.max(...[...places.values()].map((it) => it.x)) + NODE.width;
  const height = Math.max(...[...places.values()].map((it) => it.y)) + NODE.height;
  const curve = ({ from, to }) => {
    const a = places.get(from), b = places.get(to), x = a.x + NODE.width, half = NODE.height / 2, bend = b.x - NODE.across;
    const d = `M${x} ${a.y + half}H${bend}C${bend + 30} ${a.y + half} ${b.x - 30} ${b.y + half} ${b.x} ${b.y + half}`;
    return h(shown.get(from).status === "closed" ? "path.met" : "path", { d });
  };
  const node = (task) => {
    const { x, y } = places.get(task.id);
    const style = { left: px(x), top: px(y), width: px(NODE.width), height: px(NODE.height) };
    // The list has the same tasks for the keyboard, so these stay out of its way.
    return h(`button.node.${tone(task.status)}`, { "data-key": task.id, style, tabindex: -1, title: task.title, onclick: () => page.open(task.id) },
      h("b", {}, task.title), h("small", {}, word(task.status)));
  };
  return h("div.card.graph", { "data-key": "graph", tabindex: 0, role: "group", "aria-label": "Task graph" },
    h("div.canvas", { style: { width: px(width), height: px(height) } },
      h("svg", { width, height, "aria-hidden": true }, edges.slice(0, 1500).map(curve)), tasks.map(node)));
}
