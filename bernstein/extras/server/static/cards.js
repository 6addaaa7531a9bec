// Approval cards, and the wait that keeps a click from answering the wrong one.

import { confirmed, facts, h, when, withCode } from "./dom.js";

export const ASKS = {
  plan: "Approve the plan?", task: "Let this task start?", tool: "Allow this tool call?",
  landing: "Land this change?", review: "Land it despite the review?", findings: "Waive these findings?",
};
export const isOfChange = (card) => ["landing", "review", "findings"].includes(card.kind);

// A card that has just come or moved may lie under a click that was meant for another, so it waits this long.
const SETTLING_MS = 1000;
let places = new Map();

// Gives the cards that are ready to be answered. `where` tells a card's place on the screen.
export function settled(page, where, cards) {
  const fresh = [];
  places = new Map(cards.map((card) => {
    if (places.has(card.hash) && places.get(card.hash).at === where(card)) return [card.hash, places.get(card.hash)];
    fresh.push({ at: where(card), isSettled: false });
    return [card.hash, fresh.at(-1)];
  }));
  if (fresh.length) setTimeout(() => { fresh.forEach((it) => (it.isSettled = true)); page.redraw(); }, SETTLING_MS);
  return new Set(cards.filter((card) => places.get(card.hash).isSettled));
}

export async function answer(page, card, isApproved, note) {
  const fails = !isApproved && !note && isOfChange(card);
  if (fails && !(await confirmed("Reject it with no note?", "The task then fails. With a note, an agent tries again.", "Reject"))) return false;
  return page.act(`approvals/${card.hash}/${isApproved ? "approve" : "reject"}`, { note }, isApproved ? "Approved." : "Rejected.");
}

export const cardBody = (card) => [
  h("p.action", {}, card.action),
  facts({
    "Stated reason": card.reason && withCode(card.reason), "What it touches": card.blast_radius, "Way back": withCode(card.way_back),
    "Denied at": card.kind === "tool" && when(card.expires_at),
  }),
];
