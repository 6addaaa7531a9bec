import { get, listen, pause, post, session } from "./api.js";
import { costView } from "./cost.js";
import { byId, show, toast } from "./dom.js";
import { historyView } from "./history.js";
import { approvals, notices, summary } from "./summary.js";
import { drawer } from "./task.js";
import { tasksView } from "./tasks.js";
import { timelineView } from "./timeline.js";

const VIEWS = { tasks: tasksView, timeline: timelineView, cost: costView, history: historyView };

// What the views are given.
const page = {
  status: null,
  cards: [],
  mayAct: false,
  refresh,
  open: (id) => drawer.open(id, page),
  async act(path, body, said) {
    try {
      await post(path, body);
      if (said) toast(said);
      return true;
    } catch (error) {
      toast(error.message);
      return false;
    } finally {
      refresh();
    }
  },
};
let listening, drawing, stale, lastLook;

function place() {
  const [name, run] = location.hash.slice(1).split("/");
  return { name: Object.hasOwn(VIEWS, name) ? name : "tasks", run: /^[\w-]+$/.test(run ?? "") ? run : "latest" };
}

// However fast events come, drawing takes a quarter of the time at most.
async function refresh() {
  stale = true;
  if (drawing || !listening) return;
  drawing = true;
  while (stale && listening) {
    stale = false;
    const began = performance.now();
    await draw().catch((error) => error.status && error.status !== 401 && toast(error.message));
    await pause(Math.min(2, Math.max(0.15, (3 * (performance.now() - began)) / 1000)));
  }
  drawing = false;
}

async function draw() {
  const [status, cards, goals] = await Promise.all(["status", "approvals", "goals"].map(get));
  Object.assign(page, { status, cards });
  document.title = `${cards.length ? `(${cards.length}) ` : ""}${byId("repository").textContent} · Bernstein`;
  byId("goal-form").hidden = !page.mayAct || status.state !== "running";
  show(byId("summary"), summary(status));
  show(byId("notices"), notices(page, goals));
  show(byId("approvals"), approvals(page));
  const { name, run } = place();
  for (const link of byId("tabs").children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  const [view] = await Promise.all([VIEWS[name](page, run), drawer.draw(page)]);
  view.dataset.key = name;
  show(byId("view"), view);
}

// The server's summaries may trail its events a little, so the last event is followed by one more look.
function onNews() {
  refresh();
  clearTimeout(lastLook);
  lastLook = setTimeout(refresh, 1500);
}

function showLink(isUp) {
  Object.assign(byId("link"), { textContent: isUp ? "live" : "offline", className: `pill ${isUp ? "good" : "bad"}` });
}

function signOut(why) {
  listening?.abort();
  listening = session.token = null;
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  byId("app").hidden = byId("handoff").hidden = true;
  byId("link").textContent = "";
  byId("sign-in").hidden = false;
  byId("sign-in-why").textContent = why;
  byId("token").focus();
}

async function enter() {
  let refused = session.token ? "That token is not accepted." : "";
  if (location.hash.startsWith("#handoff=")) {
    const token = location.hash.slice("#handoff=".length);
    history.replaceState(null, "", "#tasks");
    session.onRefused = () => {};
    await post("handoff/claim", { token }).then((it) => (session.token = it.token), (error) => (refused = error.message));
  }
  try {
    const me = await get("whoami");
    if (me.role === "agent") return signOut("That token is for one task, and cannot open the dashboard.");
    byId("repository").textContent = me.repository;
    page.mayAct = me.role !== "viewer";
  } catch (error) {
    return signOut(error.status === 401 ? refused : error.message);
  }
  session.onRefused = () => signOut("This session has ended, or control has moved elsewhere.");
  byId("sign-in").hidden = true;
  byId("app").hidden = false;
  byId("handoff").hidden = !page.mayAct;
  listening?.abort();
  listening = new AbortController();
  listen(listening.signal, onNews, showLink);
  refresh();
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  session.token = byId("token").value.trim();
  byId("token").value = "";
  enter();
};

byId("goal-form").onsubmit = async (event) => {
  event.preventDefault();
  const goal = byId("goal").value.trim();
  if (!goal) return;
  byId("goal").value = ""; // At once, so that a double click does not pay twice.
  const task = { title: [...goal.split("\n")[0]].slice(0, 100).join(""), description: goal };
  const sent = await (event.submitter?.value === "task" ? page.act("tasks", task) : page.act("goals", { goal }));
  if (!sent) byId("goal").value = goal;
};

byId("handoff").onclick = async () => {
  const { token } = await post("handoff").catch((error) => toast(error.message) ?? {});
  if (!token) return;
  byId("handoff-command").textContent = `bernstein handoff claim ${token}`;
  byId("handoff-link").textContent = new URL(`#handoff=${token}`, location).href;
  byId("handoff-dialog").showModal();
};

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";
byId("theme").onclick = () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
};

for (const button of document.querySelectorAll("[data-close]")) button.onclick = () => button.closest("dialog").close();

addEventListener("keydown", (event) => {
  const command = event.ctrlKey || event.metaKey;
  if (event.target.id === "goal" && event.key === "Enter" && command) return byId("goal-form").requestSubmit();
  if (event.target.id === "goal" && event.key === "Escape") return event.target.blur();
  if (command || event.altKey || event.target.matches("input, textarea") || document.querySelector("dialog[open]")) return;
  if (event.key === "g") {
    event.preventDefault();
    byId("goal").focus();
  } else if (event.key === "j" || event.key === "k") {
    const rows = [...document.querySelectorAll("button.task-row")];
    rows[Math.max(0, rows.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1))]?.focus();
  } else if (/^[1-4]$/.test(event.key)) {
    location.hash = Object.keys(VIEWS)[event.key - 1];
  }
});
addEventListener("hashchange", () => (location.hash.startsWith("#handoff=") ? enter() : refresh()));
addEventListener("resize", refresh);
// What an agent says is not in the journal, so no event tells of it.
setInterval(() => page.status?.agents.length && !document.hidden && refresh(), 1500);
enter();
