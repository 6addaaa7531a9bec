// Every screen has a URL: #/runs, #/runs/RUN[/VIEW] and #/runs/RUN/tasks/TASK[/TAB]. #/ is the latest run's board.

export const VIEWS = { board: "Board", graph: "Graph", timeline: "Timeline", cost: "Cost", receipt: "Receipt" };

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function place() {
  const [, runs, run, view, task, tab] = location.hash.split("/").map(decoded);
  if (runs === "runs" && !run) return { run: "latest", view: "history" };
  if (view === "tasks" && task) return { run, view: "task", task, tab };
  return { run: run || "latest", view: Object.hasOwn(VIEWS, view) ? view : "board" };
}

export function runUrl(run, view = "board") {
  if (run === "latest" && view === "board") return "#/";
  return `#/runs/${encodeURIComponent(run)}${view === "board" ? "" : `/${view}`}`;
}

export const taskUrl = (run, task, tab) => `#/runs/${encodeURIComponent(run)}/tasks/${encodeURIComponent(task)}${tab ? `/${tab}` : ""}`;
