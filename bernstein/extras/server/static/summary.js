// The top of the page: the run in figures, and whatever needs the user.

import { byId, counted, duration, h, money, pill, show, tone, when } from "./dom.js";

const ORDER = ["good", "gate", "work", "warn", "bad", "idle"];
const ASKS = {
  plan: "Approve the plan?", task: "Let this task start?", tool: "Allow this tool call?",
  landing: "Land this change?", review: "Land it despite the review?", findings: "Waive these findings?",
};
const dismissed = new Set();
// A card that has just come or moved may lie under a click that was meant for another, so it waits this long.
const SETTLING_MS = 1000;
let places = new Map();

const figure = (label, value, rest) => h("div.figure", {}, h("dt", {}, label), h("dd", {}, value, h("small", {}, rest)));

export function summary(status) {
  const shares = ORDER.map((name) => [name, status.tasks.filter((task) => tone(task.status) === name).length]);
  const facts = `onto ${status.branch} · ${duration(status.seconds)} · ${status.run_id}`;
  return h("div.card.summary", {},
    h("div.headline", {},
      h("div.row", {}, h("h1", {}, status.name), pill(status.state)),
      h("p.quiet", {}, facts), status.reason && h("p", {}, status.reason)),
    h("dl.figures", {},
      figure("Landed", `${status.closed}`, ` of ${status.total}`),
      figure("Agents", `${status.agents.length}`, ` of ${status.agent_limit}`),
      figure("In the gates", `${status.queue.length}`),
      figure("Spent", money(status.cost_usd), status.budget_usd ? ` of ${money(status.budget_usd)}` : "")),
    h("div.progress", { role: "img", "aria-label": `${status.closed} of ${counted(status.total, "task")} landed` },
      shares.map(([name, count]) => h(`i.${name}`, { style: { flexGrow: count } }))));
}

export function notices(page, goals) {
  const notice = (key, colour, label, text, action) =>
    !dismissed.has(key) && h(`div.notice.${colour}`, { "data-key": key }, h("b", {}, label), h("span.grow", {}, text), action);
  const dismiss = (key) => h("button.plain", { "aria-label": "Dismiss", onclick: () => dismissed.add(key) && page.refresh() }, "✕");
  const cancel = (goal) => page.mayAct && h("button.plain", { onclick: () => page.act(`goals/${goal.id}/cancel`) }, "Cancel");
  return [
    goals.filter((goal) => goal.state === "planning").map((goal) => notice(`${goal.id} planning`, "work", "Planning", goal.goal.slice(0, 300), cancel(goal))),
    goals.slice(-3).filter((goal) => goal.state === "failed").map((goal) =>
      notice(goal.id, "bad", "Not planned", `${goal.goal.slice(0, 120)}: ${goal.error}`, dismiss(goal.id))),
    [...new Set(page.status.alerts)].slice(-5).map((alert) => notice(alert, "warn", "Warning", alert, dismiss(alert))),
  ];
}

export function approvals(page) {
  const more = page.cards.length - 20;
  const shown = page.cards.slice(0, 20);
  places = new Map(shown.map((card, index) => [card.hash, placeOf(page, card, index)]));
  return [shown.map((card) => approval(page, card)), more > 0 && h("p.quiet", {}, `${more} more wait behind these.`)];
}

function placeOf(page, card, index) {
  if (places.get(card.hash)?.index === index) return places.get(card.hash);
  const place = { index, settling: true };
  setTimeout(() => {
    place.settling = false;
    show(byId("approvals"), approvals(page));
  }, SETTLING_MS);
  return place;
}

function approval(page, card) {
  const disabled = places.get(card.hash).settling;
  const answer = (verb, said) => (event) => {
    if (event.detail > 1) return; // The rest of a double click, which may have begun on anything.
    const note = event.target.closest("article").querySelector("input").value;
    page.act(`approvals/${card.hash}/${verb}`, { note }, said);
  };
  const fact = (label, text) => text && h("div", {}, h("dt", {}, label), h("dd", {}, text));
  return h("article.card.approval.warn", { "data-key": card.hash },
    h("div.row", {}, h("h2", {}, ASKS[card.kind]), h("span.grow.quiet", {}, card.task),
      h("span.quiet", {}, card.kind === "tool" && `until ${when(card.expires_at)}`)),
    h("p.action", {}, card.action),
    h("dl.facts", {}, fact("Stated reason", card.reason), fact("What it touches", card.blast_radius), fact("Way back", card.way_back.replace(/^`(.*)`$/, "$1"))),
    h("div.row", {},
      card.task && h("button", { onclick: () => page.open(card.task) }, "See the change"),
      page.mayAct && [
        h("input", { "aria-label": "Note", placeholder: "Note. With one, a rejected change is tried again." }),
        h("button.danger", { disabled, onclick: answer("reject", "Rejected.") }, "Reject"),
        h("button.primary", { disabled, onclick: answer("approve", "Approved.") }, "Approve"),
      ]));
}
