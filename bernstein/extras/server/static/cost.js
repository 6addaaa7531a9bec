// What was spent: over time, and on what.

import { get } from "./api.js";
import { byId, counted, duration, empty, h, money, someOf, spent, ticks } from "./dom.js";
import { taskUrl } from "./places.js";

export async function costView(page) {
  const { run_id, tasks } = page.board, titles = new Map(tasks.map((task) => [task.id, task.title]));
  const [models, byTask, days] = await Promise.all([`model&run=${run_id}`, `task&run=${run_id}`, "day"].map((by) => get(`cost?by=${by}`)));
  const { total } = models;
  const tokens = total.input_tokens + total.output_tokens + total.cache_read_tokens + total.cache_write_tokens;
  const notes = [counted(total.sessions, "session"), tokens && counted(tokens, "token"), total.unpriced && `${total.unpriced} with no price`];
  const nothing = total.unpriced ? "Their agents gave no cost, and no price is known for their models. Set `prices` in bernstein.yaml." : "Nothing has been spent.";
  const task = (id) => (titles.has(id) ? h("a", { href: taskUrl(run_id, id) }, titles.get(id)) : id);
  return () => h("div.stack", {},
    h("div.card.padded", {},
      h("div.row", {}, h("h2.grow", {}, `Spent in this run: ${spent(total.cost_usd, total.unpriced)}`), h("span.quiet", {}, notes.filter(Boolean).join(" · "))),
      total.cost_usd ? chart(models.series) : empty(nothing)),
    h("div.halves", {}, bars(page, "By task", byTask.groups, task),
      h("div.stack", {}, bars(page, "By model", models.groups), bars(page, "By day, in all runs", days.groups.toReversed()))));
}

function chart(series) {
  const width = byId("view").clientWidth - 42, height = 210, left = 52, floor = height - 24;
  const start = series[0][0], length = Math.max(series.at(-1)[0] - start, 1), most = series.at(-1)[1] * 1.08;
  const x = (at) => left + 8 + ((at - start) / length) * (width - left - 32), y = (usd) => floor - (usd / most) * (floor - 8);
  const steps = `M${left} ${floor}${series.map(([at, usd]) => `H${x(at)}V${y(usd)}`).join("")}H${width}`;
  return h("svg.chart", { width, height, role: "img", "aria-label": "Spending over time" },
    ticks(most, 4).map((usd) => [h("line", { x1: left, x2: width, y1: y(usd), y2: y(usd) }), h("text", { x: left - 8, y: y(usd) + 4, "text-anchor": "end" }, money(usd))]),
    ticks(length, width < 600 ? 4 : 8).map((at) => h("text", { x: x(start + at), y: height - 4, "text-anchor": "middle" }, duration(at))),
    h("path.area", { d: `${steps}V${floor}Z` }), h("path.curve", { d: steps }));
}

function bars(page, title, groups, label = (name) => name) {
  const most = Math.max(...groups.map((it) => it.cost_usd ?? 0)) || 1;
  const bar = (it) => h("div.share", {}, h("span", {}, label(it.name)), h("span.number", {}, spent(it.cost_usd, it.unpriced)),
    h("i", { style: { width: `${(100 * it.cost_usd) / most}%` } }));
  return h("div.card.padded", {}, h("h2", {}, title), groups.length ? someOf(page, title, groups, 30, bar) : empty("Nothing yet."));
}
