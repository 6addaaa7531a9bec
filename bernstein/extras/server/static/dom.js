// The only way that anything reaches the page. Strings become text nodes, so no agent's words are markup or hidden.

const SVG = new Set(["svg", "g", "path", "rect", "line", "text", "circle", "title"]);

export const byId = (id) => document.getElementById(id);

// h("div.card", {onclick, style: {width}}, ...children)
export function h(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  node.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node[name] = (event) => void value(event); // False would cancel the event.
    else if (name === "style") Object.assign(node.style, value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  for (const child of present(children)) node.append(child instanceof Node || tag === "textarea" ? child : spelt(`${child}`));
  return node;
}

const present = (children) => children.flat(9).filter((child) => child != null && child !== false && child !== "");
const HANDLERS = ["onclick", "oninput", "onchange", "onsubmit", "onkeydown"];

// Changes only what differs, so that focus, scrolling, a selection and half-typed text outlast an update.
export function show(parent, ...children) {
  const fresh = present(children).map((child) => (child instanceof Node ? child : new Text(spelt(`${child}`))));
  const key = (node) => node.dataset?.key;
  const keyed = new Map([...parent.childNodes].filter(key).map((node) => [key(node), node]));
  const wanted = new Set(fresh.map(key));
  for (const [name, node] of keyed) if (!wanted.has(name)) node.remove();
  let next = parent.firstChild;
  for (const node of fresh) {
    const old = key(node) ? keyed.get(key(node)) : next && !key(next) && next;
    const kept = old && old.nodeName === node.nodeName ? update(old, node) : node;
    if (kept === next) next = next.nextSibling;
    else parent.insertBefore(kept, next);
  }
  while (next) {
    const stale = next;
    next = next.nextSibling;
    stale.remove();
  }
}

function update(old, node) {
  if (old instanceof Text) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  // Once it is drawn, the user decides what is open.
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) === value || name === "open") continue;
    if (name === "style") old.style.cssText = node.style.cssText; // The page's policy forbids the attribute.
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = node[name];
  show(old, [...node.childNodes]);
  return old;
}

export function toast(message, isError = false) {
  const box = byId("toast");
  show(box, withCode(message));
  Object.assign(box, { hidden: false, className: isError ? "error" : "" });
  clearTimeout(box.timer);
  box.timer = setTimeout(() => (box.hidden = true), isError ? 10_000 : 4000);
}

// A question is about the screen that it was asked on.
addEventListener("hashchange", () => byId("confirm").close());

// Resolves to whether the user agrees. The focus starts on the way back.
export function confirmed(title, text, verb) {
  const dialog = byId("confirm");
  show(byId("confirm-title"), title);
  show(byId("confirm-text"), withCode(text));
  show(byId("confirm-yes"), verb);
  byId("confirm-yes").onclick = (event) => event.detail < 2 && dialog.close("yes");
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue === "yes")));
}

// Characters that hide or reorder text are spelt out, so that text reads as it runs.
const spelt = (text) => text.replace(/[\0-\x08\x0b\x0c\x0e-\x1f\x7f\u200b\u202a-\u202e\u2066-\u2069]|\r(?!\n|$)/g,
  (it) => `‹U+${it.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}›`);
// Without colour codes.
export const plain = (text) => text.replace(/\x1b\[[0-9;]*m/g, "");
export const withCode = (text) => plain(text).split(/(?<!`)`([^`\n]+)`(?!`)/).map((part, index) => (index % 2 ? h("code", {}, part) : part));

export function command(text) {
  const copy = (event) => {
    getSelection().selectAllChildren(event.currentTarget);
    navigator.clipboard?.writeText(text).then(() => toast("Copied."), () => {});
  };
  return h("button.command", { type: "button", title: "Copy", onclick: copy }, h("code", {}, text));
}

export const facts = (named) => h("dl.facts", {}, Object.entries(named).filter(([, value]) => value).map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));

// A long list is drawn a part at a time.
const lengths = new Map();
export function someOf(page, key, items, first, draw) {
  const length = lengths.get(key) ?? first, rest = items.length - length;
  const more = () => lengths.set(key, length + 200) && page.redraw();
  return [items.slice(0, length).map(draw), rest > 0 && h("button.more", { "data-key": " more", onclick: more }, `Show ${rest > 200 ? `200 of ${rest.toLocaleString()}` : rest} more`)];
}

export const money = (usd) => (usd == null ? "unknown" : `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`);
// A sum that leaves out sessions with no price says so.
export const spent = (usd, unpriced) => (unpriced && !usd ? "unknown" : `${money(usd)}${unpriced ? " + unknown" : ""}`);
export const counted = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
export const when = (at) => new Date(at * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const empty = (text) => h("p.empty", {}, withCode(text));

export function duration(seconds) {
  if (seconds < 59.5) return `${+seconds.toFixed(seconds < 10 ? 1 : 0)}s`;
  const minutes = Math.floor(Math.round(seconds) / 60);
  return minutes < 60 ? `${minutes}m ${Math.round(seconds) % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

// Round numbers from 0 to `most`, about `count` of them.
export function ticks(most, count) {
  const unit = 10 ** Math.floor(Math.log10(most / count));
  const step = [1, 2, 5, 10].map((it) => it * unit).find((it) => most / it <= count);
  return Array.from({ length: Math.floor(most / step) + 1 }, (_, index) => index * step);
}

// Each status or result: the word for it, and its colour.
const WORDS = {
  question: ["question", "warn"], suspended: ["suspended", "warn"], refused: ["refused", "warn"], held: ["held up", "idle"],
  undone: ["undone", "idle"], elsewhere: ["done elsewhere", "good"], before: ["done before", "good"], taken: ["taken over", "warn"], unchanged: ["no change", "good"], approved: ["approved", "good"], rejected: ["rejected", "bad"],
  pass: ["passed", "good"], fail: ["failed", "bad"], questions: ["questions", "warn"], pending: ["pending", "warn"],
  planned: ["waiting", "idle"], open: ["ready", "idle"], claimed: ["claimed", "work"], in_progress: ["working", "work"],
  orphaned: ["adopting", "work"], done: ["in the gates", "gate"], closed: ["landed", "good"], blocked: ["blocked", "warn"],
  waiting_for_subtasks: ["split up", "idle"], pending_approval: ["to approve", "warn"], failed: ["failed", "bad"],
  running: ["running", "work"], succeeded: ["succeeded", "good"], stopped: ["stopped", "warn"], passed: ["passed", "good"],
  flaky: ["flaky", "warn"], tolerated: ["tolerated", "warn"], noted: ["findings", "warn"], already_red: ["already red", "bad"], ok: ["ok", "good"],
  could_not_run: ["could not run", "bad"], signed: ["signed", "good"], invalid: ["invalid", "bad"],
  warning: ["warning", "warn"], none: ["none yet", "idle"], verified: ["verified", "good"],
};
export const word = (status) => WORDS[status]?.[0] ?? status;
export const tone = (status) => WORDS[status]?.[1] ?? "idle";
const BLOCKS = { question: "question", refused: "refused", suspended: "suspended", dependency: "held" };
// A task's status, told apart by its cause where it has several.
export function stateOf(task) {
  if (task.status === "closed") return task.undone ? "undone" : task.done_elsewhere ? "elsewhere" : task.skipped ? "before" : task.answer != null ? "unchanged" : "closed";
  if (task.status === "blocked" && task.by) return "taken";
  return (task.status === "blocked" && BLOCKS[task.failure]) || task.status;
}
export const pill = (status) => h(`span.pill.${tone(status)}`, {}, word(status));
