// The tasks as a graph of what waits for what.

import { specsOf } from "./board.js";
import { empty, h, stateOf, tone, word } from "./dom.js";
import { taskUrl } from "./places.js";

const NODE = { width: 196, height: 54, across: 56, down: 12 };
const MOST_NODES = 150;
const URGENCY = ["warn", "bad", "work", "gate", "idle", "good"];
const urgency = (task) => URGENCY.indexOf(tone(stateOf(task)));

export async function graphView(page) {
  const { tasks } = page.board, specs = await specsOf(page.board);
  const edges = Object.entries(specs).flatMap(([to, spec]) => spec.depends_on.map((from) => ({ from, to })));
  const urgent = new Set(tasks.toSorted((a, b) => urgency(a) - urgency(b)).slice(0, MOST_NODES));
  return () => h("div.stack", {},
    tasks.length ? graph(page, tasks.filter((task) => urgent.has(task)), edges) : h("div.card", {}, empty("This run has no tasks.")),
    tasks.length > MOST_NODES && h("p.quiet", {}, `These are the ${MOST_NODES} most pressing tasks. The board has them all.`));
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
    return h(`a.node.${tone(stateOf(task))}`, { "data-key": task.id, style, title: task.title, href: taskUrl(page.board.run_id, task.id) },
      h("b", {}, task.title), h("small", {}, word(stateOf(task))));
  };
  return h("div.card.graph", { "data-key": "graph", tabindex: 0, role: "group", "aria-label": "Task graph" },
    h("div.canvas", { style: { width: px(width), height: px(height) } },
      h("svg", { width, height, "aria-hidden": true }, edges.slice(0, 1500).map(curve)), tasks.map(node)));
}
