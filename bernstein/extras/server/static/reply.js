// What the user can do about a task. What they have typed goes with it, and so do their comments on its lines.

import { kept, runPath, taskPath } from "./api.js";
import { answer, isOfChange, settled } from "./cards.js";
import { diff } from "./diff.js";
import { byId, confirmed, counted, h, stateOf, toast } from "./dom.js";
import { commentsOf, draftOf, drafting, dropSent } from "./drafts.js";

const among = (task, ...statuses) => statuses.includes(task.status);
const once = (work) => (event) => event.detail < 2 && work();

export const takesReply = (task) => task.status === "closed" || (task.is_newest && !task.settled_later && task.status !== "cancelled");

// The rarer ones, beside its title.
export function actions(page, task) {
  if (!page.mayAct || !task.is_newest) return null;
  const isLatest = page.board.is_latest, isOpen = !among(task, "closed", "cancelled");
  const mayTakeOver = among(task, "failed", "blocked", "claimed", "in_progress") && stateOf(task) !== "held" && !task.settled_later;
  const action = (verb, label, said, question) => h(verb === "cancel" ? "button.danger" : "button", {
    id: verb, "data-key": verb,
    onclick: once(async () => {
      if (question && !(await confirmed(...question, label))) return;
      // While the question was open, the task may have moved on, or a later run may have taken its id.
      if (!byId(verb)) return toast("The task has changed meanwhile, so nothing was done.", true);
      page.act(taskPath(task.id, `/${verb}`), {}, said);
    }),
  }, label);
  return [
    isLatest && among(task, "planned", "open") && task.priority > 1 && action("prioritize", "Do first", "It goes first."),
    isLatest && among(task, "open", "claimed", "in_progress") && action("block", "Suspend", "Suspended. Its work is kept."),
    mayTakeOver && !task.checkout && action("checkout", "Take over", "Its work is in a folder of its own."),
    task.checkout && among(task, "failed", "blocked") && action("submit", "Submit my work", "It goes through the gates."),
    mayTakeOver && action("done", "Mark done", "Marked as done.", ["Was it done elsewhere?", "No gate checks it, nothing lands, and the tasks that wait for it go on."]),
    isLatest && isOpen && action("cancel", "Cancel task", "Cancelled.", ["Cancel this task?", "It cannot be retried afterwards, and the tasks that wait for it will not run."]),
    task.commit && !task.undone && action("undo", "Undo", "Its revert goes through the gates.", ["Undo this change?", `A new commit reverts “${task.title}”, once it has passed the gates.`]),
  ];
}

// The bar at the foot of the page.
export function reply(page, task, { isRead, onSeen }) {
  if (!page.mayAct || !takesReply(task)) return null;
  const draft = draftOf(task.run_id, task.id), typed = kept.get(draft, ""), written = diff.comments, comments = written.length;
  const message = [typed.trim(), diff.asText()].filter(Boolean).join("\n\n");
  const [card] = task.cards, isReady = settled(page, () => "task", card && isRead ? [card] : []).has(card);

  const sending = (work) => once(async () => {
    if (!(await work())) return;
    dropSent(draft, typed);
    diff.dropSent(commentsOf(task.run_id, task.id), written);
    page.redraw();
  });
  const button = (style, label, work, isOn = true, isSend = false) =>
    h(`button${style}`, { id: isSend && "send", "data-key": label, disabled: !isOn && "", onclick: sending(work) }, label);
  const post = (verb, said) => () => page.act(taskPath(task.id, `/${verb}`), message ? { message } : {}, said);
  const approve = async () => (!comments || (await confirmed("Approve it as it is?", "No agent will act on your comments. Reject sends them back.", "Approve"))) && answer(page, card, true, message);
  const followUp = async () => {
    const title = typed.trim() ? "" : `Address the comments on ${task.id}\n\n`;
    const made = await page.act(taskPath(task.id, "/follow-up"), { message: title + message, run: task.run_id });
    if (made) toast(`The follow-up is the task \`${made.id}\`.`);
    return made;
  };
  const mark = async () => (await page.act(runPath(task.run_id, `/${taskPath(task.id, "/seen")}`), { seen: !task.seen }, null, { method: "PUT" })) && !task.seen && onSeen();

  let hint, buttons = [];
  if (card) {
    hint = isOfChange(card) ? "A note, for a second try" : "A note";
    buttons = [button(".danger", "Reject", () => answer(page, card, false, message), isReady), button(".primary", "Approve", approve, isReady)];
    if (task.status === "failed") buttons[0] = button("", "Retry", post("reopen", "It is tried again."), true, true);
  } else if (task.status === "closed") {
    hint = "Ask for one more change";
    buttons = [
      button(message ? ".primary" : "", "Follow up", followUp, message, true),
      !task.skipped && h(message || task.seen ? "button" : "button.primary", { id: "seen", "data-key": "seen", onclick: once(mark) }, task.seen ? "Mark as unseen" : ["Seen, next", h("kbd.wide", {}, "s")]),
    ];
  } else if (["question", "refused"].includes(stateOf(task))) {
    [hint, buttons] = ["Your answer", [button(".primary", "Answer", post("steer", "Its agent goes on."), message, true)]];
  } else if (task.status === "failed" || (stateOf(task) !== "held" && (task.status === "blocked" || !page.board.is_latest))) {
    const label = task.checkout ? "Give it to an agent" : task.status === "failed" ? "Retry" : "Resume";
    [hint, buttons] = ["Guidance for its next agent, if you have any", [button(".primary", label, post("reopen", message ? "It goes on, with your guidance." : "It goes on."), true, true)]];
  } else if (page.board.is_latest) {
    const said = among(task, "claimed", "in_progress") ? "Passed on to its agent." : "Kept for its next agent, if it needs one.";
    [hint, buttons] = ["Tell its agent something", [button(".primary", "Send", post("steer", said), message, true)]];
  } else return null;

  const onkeydown = (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && byId("send")?.click();
  return h("div.card.reply", {},
    h("textarea", { id: "reply-text", ...drafting(draft, () => page.redraw()), value: null, rows: Math.min(5, typed.split("\n").length), placeholder: hint, "aria-label": hint, onkeydown }, typed),
    h("div.row", { "data-key": "buttons" }, comments > 0 && h("span.tag.gate", { "data-key": "comments" }, `with ${counted(comments, "comment")}`), buttons));
}
