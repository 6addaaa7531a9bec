// The top of a run's screens: its name, its figures and its tabs.

import { columnOf } from "./board.js";
import { counted, duration, h, money, pill, spent, when, withCode } from "./dom.js";
import { VIEWS, runUrl } from "./places.js";

const SHARES = { done: "good", review: "gate", working: "work", needs: "warn", waiting: "idle" };

const figure = (label, value, rest, colour = "") => h(`div.figure${colour}`, {}, h("dt", {}, label), h("dd", {}, value, h("small", {}, rest)));

export function summary({ board, place }) {
  const count = (test) => board.tasks.filter(test).length;
  const landed = count((task) => task.status === "closed"), failed = count((task) => task.status === "failed");
  const [cost, unknown] = spent(board.cost_usd, board.unpriced).split(/(?= \+)/);
  const age = board.standsIn ? "The live run has no tasks yet, so this is the one before." : !board.is_latest && h("a", { href: "#/" }, "This is an earlier run. Go to the latest.");
  return [
    h("div.summary", {},
      h("div.headline", {},
        h("div.row", {}, h("h1", {}, board.name), pill(board.state)),
        h("p.quiet", {}, `${when(board.started_at)} · ${duration(board.seconds)} · onto ${board.branch}`, h("span.wide", {}, ` · ${board.run_id}`)),
        board.reason && h("p", {}, withCode(board.reason)), age && h("p.quiet", { id: "age" }, age)),
      h("dl.figures", {},
        figure("Landed", landed.toLocaleString(), ` of ${board.tasks.length.toLocaleString()}`),
        failed > 0 && figure("Failed", failed.toLocaleString(), "", ".bad"),
        board.state === "running" && figure("Agents", `${board.agents}`, ` of ${board.agent_limit}`),
        figure("Spent", cost, [unknown, board.budget_usd > 0 && ` of ${money(board.budget_usd)}`]))),
    board.tasks.length > 0 && h("div.progress", { role: "img", "aria-label": `${landed} of ${counted(board.tasks.length, "task")} landed` },
      Object.entries(SHARES).map(([name, colour]) => h(`i.${colour}`, { style: { flexGrow: count((task) => columnOf(task) === name) } }))),
    h("nav", { id: "tabs", "data-key": "tabs", "aria-label": "Views" }, Object.entries(VIEWS).map(([view, label]) =>
      h("a", { href: runUrl(place.run, view), "aria-current": view === place.view && "page" }, label))),
  ];
}
