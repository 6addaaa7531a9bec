// A change by file, with the comments that the user has written on its lines and has yet to send.

import { get, kept } from "./api.js";
import { byId, counted, empty, h, show } from "./dom.js";

// Each block of lines is one piece of text, which the browser can search, until it comes near the window.
const BLOCK = 100, LINE_HEIGHT = 20;
const SIGNS = { added: "+", removed: "−", same: " ", note: "" };
let shown = { files: [], comments: [] }, blocks = [];

const nearby = new IntersectionObserver((entries) => entries.forEach((it) => it.isIntersecting && fill(it.target)), { rootMargin: "1200px" });
const textOf = (line) => line[3].map(([, text]) => text).join("");
const endsInReturn = (line) => textOf(line).endsWith("\r");

export const diff = {
  get files() { return shown.files; },
  get comments() { return shown.comments; },
  shows: (key) => shown.key === key && shown.isLoaded,

  // `key` names this very change, and `store` the task's comments. The lines come at once, and their colours when the server has them.
  async load(path, key, { store, mayComment, onChange }) {
    if (shown.key === key) return Object.assign(shown, { mayComment }) && byId("diff").classList.toggle("commentable", mayComment);
    shown.leaving?.abort();
    const mine = (shown = { key, store, leaving: new AbortController(), files: [], comments: kept.get(store, []), mayComment, onChange });
    nearby.disconnect();
    byId("diff").replaceChildren();
    byId("diff").classList.toggle("commentable", mayComment);
    try {
      mine.files = path ? await get(path) : [];
    } catch (error) {
      if (error.status === 409) mine.isLoaded = true; // There is nothing to show.
      else mine.key = null; // The next look tries again.
      if (shown === mine) show(byId("diff"), h("div.card", {}, empty(error.message)));
      return;
    }
    if (shown !== mine) return;
    mine.isLoaded = true;
    draw();
    if (mine.files.length) get(`${path}?highlight=true`, { signal: mine.leaving.signal }).then((files) => shown === mine && colour(files), () => {});
  },

  // All the comments, as an agent is to read them.
  asText: () => shown.comments.toSorted((a, b) => a.file - b.file || a.row - b.row)
    .map((it) => `${it.path}, ${it.isOld ? "removed line" : "line"} ${it.line}:\n> ${it.code.trim().slice(0, 300)}\n${it.text}`).join("\n\n"),

  // One that was written or changed while these were on their way stays.
  dropSent(store, sent) {
    const isSent = (comment) => sent.some((it) => ["path", "code", "text"].every((field) => it[field] === comment[field]));
    kept.set(store, kept.get(store, []).filter((it) => !isSent(it)));
    if (store === shown.store) takeComments();
  },

  goTo: (index) => byId("diff").querySelectorAll(".file")[index]?.scrollIntoView(),

  step(by) {
    const tops = [...byId("diff").querySelectorAll(".file")].map((it) => it.getBoundingClientRect().top);
    diff.goTo(by > 0 ? tops.findIndex((top) => top > 20) : tops.findLastIndex((top) => top < -20));
  },
};

function draw() {
  blocks = [];
  byId("diff").replaceChildren(...shown.files.map(fileOf));
  takeComments();
  blocks.slice(0, 2).forEach(fill);
}

// Shows the comments as they are stored. The one that is being typed keeps its box.
function takeComments() {
  const own = document.hasFocus() && document.activeElement.closest("#diff .block .comment"), typedOn = own && own.previousSibling;
  shown.comments = kept.get(shown.store, []);
  shown.comments.forEach(place);
  const stays = typedOn && commentAt(typedOn.file, typedOn.row)?.text === own.firstChild.value.trim();
  for (const box of byId("diff").querySelectorAll(".comment")) if (!(stays && box === own)) box.remove();
  byId("diff").prepend(...shown.comments.filter((it) => it.row < 0).map(strayComment));
  for (const line of byId("diff").querySelectorAll(".line")) {
    const comment = commentAt(line.file, line.row);
    if (comment && !(stays && line === typedOn)) line.after(commentBox(line.file, line.row, comment.text));
  }
}

// Another tab may have the same task open.
addEventListener("storage", (event) => {
  if (!shown.isLoaded || !event.key?.startsWith("kept ")) return;
  if (event.key === `kept ${shown.store}`) takeComments();
  shown.onChange();
});

export const sizeOf = (file) => h("span.size", {}, h("span.good.ink", {}, `+${file.added.toLocaleString()}`), " ", h("span.bad.ink", {}, `−${file.removed.toLocaleString()}`));

function fileOf(file, index) {
  const own = [];
  // Line endings are marked where they differ, or a change of them would look like no change.
  const isMixed = new Set(file.lines.filter(([kind]) => kind !== "note").map(endsInReturn)).size > 1;
  for (let start = 0; start < file.lines.length; start += BLOCK) {
    const lines = file.lines.slice(start, start + BLOCK);
    const block = h("div.block", { style: { containIntrinsicHeight: `auto ${lines.length * LINE_HEIGHT}px` } }, h("pre", {}, lines.map(textOf).join("\n")));
    own.push(Object.assign(block, { file: index, start, isMixed }));
    nearby.observe(block);
  }
  blocks.push(...own);
  return h("details.card.file", { open: "" },
    h("summary", {}, h("code.grow", {}, file.old_path && `${file.old_path} → `, file.path), file.status !== "modified" && h("span.tag", {}, file.status), sizeOf(file)),
    own, file.left_out > 0 && empty(`${counted(file.left_out, "more line")} did not fit. \`bernstein diff\` shows them all.`));
}

const codeOf = (line) => line[3].map(([kind, text]) => (kind ? h(`span.syntax-${kind}`, {}, text) : text));

function fill(block) {
  if (block.isFilled) return;
  block.isFilled = true;
  nearby.unobserve(block);
  const { file, start } = block;
  block.replaceChildren(...shown.files[file].lines.slice(start, start + BLOCK).flatMap((line, offset) => {
    const [kind, old, now] = line, row = start + offset;
    const numbers = h(kind === "note" ? "span.numbers" : "button.numbers", { tabindex: -1, "data-old": old, "data-new": now, "aria-label": kind !== "note" && `Comment on line ${now ?? old}` });
    const node = Object.assign(h(`div.line.${kind}`, {}, numbers, h("code", { "data-sign": SIGNS[kind], "data-end": block.isMixed && endsInReturn(line) && "CRLF" }, codeOf(line))), { file, row });
    const comment = commentAt(file, row);
    return comment ? [node, commentBox(file, row, comment.text)] : [node];
  }));
}

function colour(files) {
  const lines = (all) => all.flatMap((file) => file.lines.map(textOf)).join("\n");
  if (lines(files) !== lines(shown.files)) return; // It has changed meanwhile, and will be loaded again.
  shown.files = files;
  for (const node of byId("diff").querySelectorAll(".line")) show(node.lastChild, codeOf(files[node.file].lines[node.row]));
}

const commentAt = (file, row) => shown.comments.find((it) => it.file === file && it.row === row);

// The change may have been gated or made again since a comment was written. It goes to the nearest line that reads the same.
function place(comment, index, all) {
  const file = shown.files.findIndex((it) => it.path === comment.path), distance = ([, old, now]) => Math.abs((now ?? old) - comment.line);
  const lines = shown.files[file]?.lines ?? [];
  const [line] = lines.filter((it) => it[0] !== "note" && (it[2] == null) === comment.isOld && textOf(it) === comment.code).sort((a, b) => distance(a) - distance(b));
  const row = lines.indexOf(line), isTaken = all.slice(0, index).some((it) => it.file === file && it.row === row);
  Object.assign(comment, line && !isTaken ? { file, row, line: line[2] ?? line[1] } : { file, row: -1 });
}

function strayComment(comment) {
  const remove = () => { save(shown.comments.filter((it) => it !== comment)); box.remove(); };
  const box = h("div.card.comment", {},
    h("div.grow", {}, h("small", {}, `On a line of ${comment.path} that has changed since: `, h("code", {}, comment.code.trim())), h("p.words", {}, comment.text)),
    h("button.plain", { "aria-label": "Delete the comment", onclick: remove }, "✕"));
  return box;
}

function save(comments) {
  kept.set(shown.store, (shown.comments = comments));
  shown.onChange();
}

// It is saved as it is typed, so nothing is lost by leaving the page.
function commentBox(file, row, text) {
  const { path, lines } = shown.files[file], [, old, now] = lines[row];
  const write = (text) => save([
    ...shown.comments.filter((it) => it !== commentAt(file, row)),
    ...(text.trim() ? [{ file, row, path, line: now ?? old, isOld: now == null, code: textOf(lines[row]), text: text.trim() }] : []),
  ]);
  const field = h("textarea", { rows: 2, "aria-label": `Comment on ${path}, line ${now ?? old}`, placeholder: "What should change here?", oninput: () => write(field.value) }, text);
  const remove = () => { write(""); box.remove(); };
  field.addEventListener("keydown", (event) => event.key === "Escape" && !field.value.trim() && remove());
  const box = h("div.comment", {}, field, h("button.plain", { "aria-label": "Delete the comment", onclick: remove }, "✕"));
  return box;
}

function commentOn(line) {
  if (!line || !shown.mayComment || line.matches(".note")) return;
  if (!line.nextSibling?.matches(".comment")) line.after(commentBox(line.file, line.row, ""));
  line.nextSibling.firstChild.focus();
}

byId("diff").addEventListener("click", (event) => event.target.matches(".numbers") && commentOn(event.target.parentNode));

// For the keyboard: the arrows move along the lines once one has the focus, and Enter comments on it.
export function focusLine(by = 0) {
  const all = [...byId("diff").querySelectorAll("[open] button.numbers")], at = all.indexOf(document.activeElement);
  (at < 0 ? all.find((it) => it.getBoundingClientRect().top > 40) : all[at + by])?.focus();
}
byId("diff").onkeydown = (event) => {
  if (!event.target.matches(".numbers") || !["ArrowDown", "ArrowUp"].includes(event.key)) return;
  event.preventDefault();
  focusLine(event.key === "ArrowDown" ? 1 : -1);
};
