// What was spent: over time, and on what.

import { get } from "./api.js";
import { byId, counted, duration, empty, h, money, ticks } from "./dom.js";

export async function costView(page, run) {
  const [models, tasks, days] = await Promise.all([`model&run=${run}`, `task&run=${run}`, "day"].map((by) => get(`cost?by=${by}`)));
  const { total } = models;
  const tokens = total.input_tokens + total.output_tokens + total.cache_read_tokens + total.cache_write_tokens;
  const notes = [counted(total.sessions, "session"), tokens && counted(tokens, "token"), total.unpriced && `${total.unpriced} with no price`];
  return h("div.stack", {},
    h("div.card.padded", {},
      h("div.row", {}, h("h2.grow", {}, `${money(total.cost_usd)} in ${run === "latest" ? "this run" : run}`), h("span.quiet", {}, notes.filter(Boolean).join(" · "))),
      total.cost_usd ? chart(models.series) : empty("Nothing has been spent yet.")),
    h("div.columns", {}, bars("By model", models.groups), bars("Dearest tasks", tasks.groups), bars("By day, in all runs", days.groups.toReversed())));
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

function bars(title, groups) {
  const shown = groups.slice(0, 8), most = Math.max(...shown.map((it) => it.cost_usd ?? 0)) || 1;
  const bar = (it) => h("div.share", {}, h("span", {}, it.name), h("span.number", {}, money(it.cost_usd)), h("i", { style: { width: `${(100 * it.cost_usd) / most}%` } }));
  return h("div.card.padded", {}, h("h2", {}, title), shown.length ? shown.map(bar) : empty("Nothing yet."));
}
