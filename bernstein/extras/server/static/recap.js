// What needs the user, the most urgent first, each thing with the way to deal with it.

import { kept, taskPath } from "./api.js";
import { ASKS, answer, cardBody, isOfChange, settled } from "./cards.js";
import { command, counted, h, someOf, withCode } from "./dom.js";
import { commentsOf, draftOf, drafting, dropSent } from "./drafts.js";
import { runUrl, taskUrl } from "./places.js";

const FIRST_SHOWN = 5;
const KINDS = {
  question: ["question", "warn"], card: ["to approve", "warn"], failed: ["failed", "bad"], suspended: ["suspended", "warn"],
  merge: ["to merge", "warn"], edits: ["not sent", "warn"], goal: ["goal", "bad"], resume: ["halted", "warn"], sync: ["to install", "warn"],
  unproven: ["unproven", "gate"], finding: ["finding", "gate"], caveat: ["caveat", "gate"],
};

const row = (key, [label, colour], body, end) => h("article.need", { "data-key": key }, h(`span.pill.${colour}`, {}, label), h("div.need-body", {}, body), end);
const words = (text) => h("p.words", {}, withCode(text));

export function recap(page) {
  const { board } = page, tasks = new Map(board.tasks.map((task) => [task.id, task]));
  const cards = new Map(board.cards.map((card) => [card.hash.slice(0, 8), card])), cardOf = (need) => need.kind === "card" && cards.get(need.card);
  // What is only to be read goes once it has been seen. What is about the whole run is never pushed out of sight.
  const open = board.needs_you.filter(({ task }) => !tasks.get(task)?.seen && !tasks.get(task)?.undone);
  const [ofRun, ofTasks] = [open.filter((it) => !it.task), open.filter((it) => it.task)];
  const all = [...ofRun, ...ofTasks], [rows, lesser] = notices(page);
  const places = new Map(all.map((need, index) => [cardOf(need), rows.length + index]));
  const ready = settled(page, (card) => places.get(card), board.cards);

  const draw = (need) => {
    const card = cardOf(need), task = tasks.get(need.task), href = task && taskUrl(board.run_id, task.id);
    if (card) return row(card.hash, KINDS.card, approval(page, card, href, ready.has(card)));
    return row(`${need.kind} ${need.task} ${need.text}`, KINDS[need.kind] ?? [need.kind, "warn"], [
      task && h("a", { href }, task.title), words(need.text),
      need.kind === "question" && page.mayAct && answerBox(page, task),
      !task && need.actions.map((it) => h("div.row", {}, command(it.command), h("span.quiet", {}, it.purpose))),
    ], task && need.kind !== "question" && h("a.button.wide", { href }, "Open"));
  };
  const count = all.length + rows.length + lesser.length;
  return count > 0 && h("section.card.list.recap", { "data-key": "recap", "aria-label": "What needs you" },
    h("h2", {}, "What needs you", h("span.count", {}, count.toLocaleString())),
    rows, ofRun.map(draw), someOf(page, `needs ${board.run_id}`, ofTasks, FIRST_SHOWN, draw), lesser);
}

function answerBox(page, task) {
  const draft = draftOf(page.board.run_id, task.id);
  const onsubmit = async (event) => {
    event.preventDefault();
    const message = kept.get(draft, "");
    if (await page.act(taskPath(task.id, "/steer"), { message }, "Its agent goes on.")) dropSent(draft, message);
  };
  return h("form", { onsubmit }, h("input", { ...drafting(draft), required: "", placeholder: "Your answer", "aria-label": "Your answer" }), h("button.primary", {}, "Answer"));
}

function approval(page, card, href, isReady) {
  const draft = draftOf(page.board.run_id, card.task ?? card.hash);
  const send = async (isApproved, note) => (await answer(page, card, isApproved, note.trim())) && dropSent(draft, note);
  const button = (style, label) => h(`button${style}`, {
    disabled: !isReady && "",
    // A later click of several may have begun on anything.
    onclick: (event) => event.detail < 2 && send(label === "Approve", kept.get(draft, "")),
  }, label);
  // Comments on its lines go with an answer from the task's page, and one from here would leave them behind.
  const hasComments = kept.get(commentsOf(page.board.run_id, card.task), []).length > 0;
  return [h("b", {}, ASKS[card.kind]), cardBody(card),
    h("div.answers", {},
      page.mayAct && h("input", { ...drafting(draft), "aria-label": "Note", placeholder: isOfChange(card) ? "A note, for a second try" : "A note" }),
      href && h("a.button", { href }, hasComments ? "Answer with your comments" : isOfChange(card) ? "See the change" : "See the task"),
      page.mayAct && !hasComments && [button(".danger", "Reject"), button(".primary", "Approve")])];
}

// Goals on their way; then warnings, and what earlier runs have left. One that is dismissed stays so.
function notices(page) {
  const { board } = page, store = `dismissed ${board.run_id}`, dismissed = kept.get(store, []);
  const notice = (key, kind, body) => !dismissed.includes(key) && row(key, kind, body,
    h("button.plain", { "aria-label": "Dismiss", onclick: () => { kept.set(store, [...dismissed, key]); page.redraw(); } }, "✕"));
  const goals = (state) => board.goals.filter((goal) => goal.state === state);
  const start = (goal) => h("b", {}, goal.goal.length > 200 ? `${goal.goal.slice(0, 200)}…` : goal.goal);
  const installs = board.needs_you.filter((it) => it.kind === "sync").map((it) => `\`${it.actions[0].command}\``);
  const warnings = [...board.warnings, ...Object.entries(board.paused).map(([name, why]) => `${name} is paused: ${why}`)];
  const left = (run) => [run.stuck && `${counted(run.stuck, "task")} unfinished`, run.unseen && `${counted(run.unseen, "change")} to review`].filter(Boolean).join(" and ");
  return [[
    ...goals("planning").map((goal) => row(goal.id, ["planning", "work"], start(goal),
      page.mayAct && board.is_latest && h("button.plain", { onclick: () => page.act(`goals/${goal.id}/cancel`) }, "Cancel"))),
    ...goals("failed").map((goal) => notice(`${goal.id} failed`, ["not planned", "bad"], [start(goal), words(goal.error ?? ""),
      page.mayAct && h("div.answers", {}, h("button", { onclick: () => page.compose(goal.goal) }, "Edit and send again"))])),
  ], [
    ...board.earlier.map((run) => notice(run.run_id, ["earlier", "idle"], h("a", { href: runUrl(run.run_id) }, `Run ${run.run_id} has left ${left(run)}`))),
    ...[...new Set(warnings)].filter((text) => !installs.some((it) => text.includes(it))).slice(-3).map((text) => notice(text, ["warning", "warn"], words(text))),
  ]].map((rows) => rows.filter(Boolean));
}
