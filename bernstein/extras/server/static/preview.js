// Seeing a task's work: its dev server, which has an origin of its own.

import { get } from "./api.js";
import { h, plain, toast, withCode } from "./dom.js";

let known = {}, timer;

// It never holds up the task's page: the card is drawn once the server has answered.
function load(page, path, version, method = "GET") {
  clearTimeout(timer);
  const mine = (known = { path, version, preview: known.path === path ? known.preview : undefined });
  get(`${path}/preview`, { method }).then((preview) => {
    if (known !== mine) return;
    mine.preview = preview;
    if (["starting", "running"].includes(preview.state)) {
      timer = setTimeout(() => (document.getElementById("preview")?.checkVisibility() ? load(page, path, version) : (known = {})), preview.state === "starting" ? 700 : 5000);
    }
    page.redraw();
  }, (error) => method !== "GET" && toast(error.message, true));
}

export function previewCard(page, task, path) {
  if (!page.mayAct || !task.change) return null;
  if (known.path !== path || known.version !== task.change) load(page, path, task.change);
  const { state = "unavailable", reason, commit, link, public_link: publicLink, can_stop: canStop } = known.preview ?? {};
  if (state === "unavailable") return null;
  const send = (method) => () => load(page, path, task.change, method);
  const open = (href, label) => href && h("a.button.primary", { href, target: "_blank", rel: "noopener noreferrer" }, label);
  const isHere = ["localhost", "127.0.0.1", "[::1]"].includes(location.hostname);
  return h("section.card.padded.preview", { id: "preview", "data-key": "preview" }, h("h3", {}, "Preview"),
    state === "starting" && h("p.quiet", {}, "Installing the packages and starting the dev server…"),
    reason && h("pre", {}, plain(reason)),
    commit && commit !== task.change && h("p.quiet", {}, "It shows earlier work. Stop it and start it again to see the latest."),
    link && !isHere && !publicLink && h("p.quiet", {}, withCode("This link works only on the server's machine. `bernstein preview --tunnel cloudflared` makes a public one.")),
    h("div.row", {}, open(link, "Open"), open(publicLink, "Public link"), canStop && h("button", { onclick: send("DELETE") }, "Stop"),
      ["stopped", "failed"].includes(state) && h("button", { onclick: send("POST") }, "Start the dev server")));
}
