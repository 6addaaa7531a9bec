// Every run, with its receipt.

import { get } from "./api.js";
import { duration, h, money, pill, toast, when } from "./dom.js";

const verified = new Map();
let known = {};

export async function historyView(page) {
  // Listing reads the whole journal, so it waits for a change that it would show.
  const { run_id, state, closed, total, receipt } = page.status, version = [run_id, state, closed, total, receipt].join();
  if (known.version !== version) known = { version, answers: await Promise.all([get("runs"), get("cost?by=run")]) };
  const [runs, { groups }] = known.answers, costs = new Map(groups.map((it) => [it.name, it.cost_usd]));
  const verify = (run) => () => get(`runs/${run.id}/verification`).then((it) => verified.set(run.id, it) && page.refresh(), (error) => toast(error.message));
  const row = (run) => {
    const found = verified.get(run.id), took = run.ended_at ? ` · ${duration(run.ended_at - run.started_at)}` : "";
    return h("article.run", { "data-key": run.id },
      pill(run.state),
      h("span.what", {}, h("b", {}, run.name), h("small", {}, `${when(run.started_at)}${took} · onto ${run.target} · ${run.id}`)),
      h("a", { href: `#timeline/${run.id}`, title: "Its timeline" }, `${run.landed} of ${run.tasks} landed`),
      h("a", { href: `#cost/${run.id}`, title: "Its costs" }, costs.get(run.id) === null ? "cost unknown" : money(costs.get(run.id) ?? 0)),
      h("span.row.receipt", {}, h("span.quiet", {}, "Receipt"), pill(found ? (found.verified ? "verified" : "invalid") : run.receipt),
        run.receipt !== "none" && h("button", { onclick: verify(run) }, "Verify")),
      found && h("div.panel", {}, found.checks.map((it) => h("div.verdict", {}, pill(it.result), h("b", {}, it.name), h("span.grow.quiet", {}, it.detail)))));
  };
  return h("div.card.list", {}, runs.slice(0, 200).map(row));
}
