// Sending a goal, a task, a plan or a task list. What was typed is kept until it has been taken.

import { get, kept, post } from "./api.js";
import { byId, confirmed, counted, h, show, toast, withCode } from "./dom.js";

const KINDS = {
  goal: ["Goal", "What should be done? An agent splits it into tasks.", "Plan and run"],
  task: ["One task", "What should be done? The first line is its title.", "Run the task"],
  plan: ["Plan or list", "Paste a plan in YAML, or a task list:\n\n- [ ] Add the loader\n- [ ] Document it", "Check it"],
};
let page, kind = "goal", lists = [], file = {}, preview, problem, isBusy;

const draftKey = () => (kind === "plan" ? "plan" : "goal");

export async function compose(given, goal) {
  page = given;
  const draft = kept.get("goal", "").trim();
  if (goal && draft && draft !== goal && !(await confirmed("Replace your draft?", "New work has text that you have not sent.", "Replace"))) return;
  if (goal) kept.set("goal", goal);
  choose(goal ? "goal" : kind);
  byId("compose").showModal();
  byId("compose-text").focus();
  get("plans").then((found) => { lists = found; draw(); }, () => {});
}

function choose(chosen) {
  [kind, file, preview, problem] = [chosen, {}, null, null];
  draw();
  byId("compose-text").value = kept.get(draftKey(), "");
  byId("compose-text").focus();
}

async function attempt(work) {
  if (isBusy) return;
  [isBusy, problem] = [true, null];
  draw();
  await work().catch((error) => (problem = error.message));
  isBusy = false;
  draw();
}

const planBody = () => (file.path ? { path: file.path } : { text: byId("compose-text").value, name: file.name });
// What is previewed is what will run, so a plan that was edited or swapped meanwhile is checked again.
const check = () => attempt(async () => {
  let checked, answer;
  while (kind === "plan" && checked !== file) {
    checked = file;
    answer = await post("plans", { ...planBody(), dry_run: true });
  }
  if (kind === "plan") preview = answer;
});

async function take(input) {
  const [chosen] = input.files;
  if (!chosen) return;
  byId("compose-text").value = await chosen.text();
  [file, preview] = [{ name: chosen.name }, null];
  input.value = ""; // So that the same file can be chosen again, once it is mended.
  check();
}

async function send() {
  const text = byId("compose-text").value.trim();
  if (kind === "goal") await post("goals", { goal: text });
  if (kind === "task") await post("tasks", { title: [...text.split("\n")[0]].slice(0, 100).join(""), description: text });
  const added = kind === "plan" && (await post("plans", planBody())).tasks;
  toast(added ? `Sent ${counted(added.length, "task")}.` : "Sent.");
  if (!file.path && !file.name) kept.set(draftKey(), "");
  byId("compose").close();
  location.hash = "#/";
  page.refresh();
}

function draw() {
  const open = preview?.tasks, [, placeholder, verb] = KINDS[kind];
  const oninput = (event) => {
    kept.set(draftKey(), event.target.value);
    [file, preview] = [{ name: file.name }, null];
    draw();
  };
  const pick = (path) => () => {
    if (path === file.path) return choose("plan");
    [file, preview] = [{ path }, null];
    check();
  };
  show(byId("compose-form"),
    h("div.row", {}, h("h2.grow", { id: "compose-title" }, "New work"), h("button.plain", { type: "button", "aria-label": "Close", onclick: () => byId("compose").close() }, "✕")),
    h("nav", {}, Object.entries(KINDS).map(([name, [label]]) => h("button", { type: "button", "aria-current": name === kind && "true", onclick: () => choose(name) }, label))),
    h(kind === "plan" ? "textarea.code" : "textarea", { id: "compose-text", "data-key": "text", rows: 8, required: !file.path && "", hidden: Boolean(file.path) && "", placeholder, "aria-label": KINDS[kind][0], oninput }),
    kind === "plan" && h("div.row", { "data-key": "files" },
      h("label.button", {}, file.name ?? "Choose a file", h("input.unseen", { type: "file", id: "plan-file", onchange: (event) => take(event.target) })),
      lists.length > 0 && h("span.quiet", {}, "or from the repository:"),
      lists.map((path) => h("button.chip", { type: "button", "aria-pressed": `${path === file.path}`, onclick: pick(path) }, path))),
    preview && h("div.card.list.preview", { "data-key": "preview" }, h("h3", {}, `${preview.name}: ${counted(open.length, "task")} to do${preview.skipped ? `, and ${preview.skipped} done or sent already` : ""}`),
      preview.warnings.map((it) => h("p.verdict.warn.ink", {}, it)),
      open.slice(0, 200).map((it) => h("div.verdict", {}, h("span.grow", {}, it.title), h("small", {}, it.depends_on.length > 0 && `after ${it.depends_on.slice(0, 3).join(", ")}`)))),
    problem && h("p.notice.bad.words", { "data-key": "problem", role: "alert" }, h("span", {}, withCode(problem))),
    h("div.row.end", { "data-key": "send" }, h("button.primary", { disabled: (isBusy || open?.length === 0) && "" }, preview ? `Run ${counted(open.length, "task")}` : verb)));
}

const form = byId("compose-form");
form.onsubmit = (event) => {
  event.preventDefault();
  if (kind === "plan" && !preview) check();
  else attempt(send);
};
// The rest of a double click would run what the first had only checked.
form.addEventListener("click", (event) => event.detail > 1 && event.target.matches(".primary") && event.preventDefault());
form.addEventListener("keydown", (event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && form.requestSubmit());
