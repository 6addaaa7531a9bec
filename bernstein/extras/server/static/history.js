// Every run.

import { cached } from "./api.js";
import { duration, h, pill, someOf, spent, when } from "./dom.js";
import { runUrl } from "./places.js";

// Listing reads the whole journal, so it waits for a change that it would show.
const runs = cached(), costs = cached();
const versionOf = ({ run_id, state, tasks, receipt }) => [run_id, state, tasks.length, tasks.filter((it) => it.commit).length, receipt].join();
export const pastRuns = (latest) => runs("runs", versionOf(latest));

export async function historyView(page) {
  const [all, { groups }] = await Promise.all([pastRuns(page.board), costs("cost?by=run", versionOf(page.board))]);
  const totals = new Map(groups.map((it) => [it.name, it]));
  const row = (run) => {
    const total = totals.get(run.id) ?? { cost_usd: 0 }, took = run.ended_at ? ` · ${duration(run.ended_at - run.started_at)}` : "";
    return h("article.run", { "data-key": run.id },
      pill(run.state),
      h("a.what", { href: runUrl(run.id) }, h("b", {}, run.name), h("small", {}, `${when(run.started_at)}${took} · onto ${run.target} · ${run.id}`)),
      h("div.row.totals", {}, h("span", {}, `${run.landed} of ${run.tasks} landed`),
        h("a", { href: runUrl(run.id, "cost"), title: "Its costs" }, spent(total.cost_usd, total.unpriced)),
        run.receipt === "none" || run.state === "running" ? h("span.quiet", {}, "No receipt yet") : h("a", { href: runUrl(run.id, "receipt") }, run.receipt === "signed" ? "Receipt" : "Invalid receipt")));
  };
  return () => h("div.stack", {}, h("h1", {}, "Runs"), h("div.card.list", {}, someOf(page, "runs", all, 100, row)));
}
