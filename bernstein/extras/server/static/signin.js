// Signing in and out. Every tab of this browser shares one session.

import { get, pause, post, session } from "./api.js";
import { byId, command, show, toast, withCode } from "./dom.js";

let hooks, attempts = 0;

export function showTrouble(message) {
  byId("trouble").hidden = !message;
  show(byId("trouble"), message && withCode(message));
}

function leave(why) {
  session.onRefused = () => {};
  session.token = null;
  hooks.onLeave();
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
  document.body.className = byId("link").textContent = "";
  byId("run").hidden = byId("task").hidden = true;
  byId("sign-in").hidden = false;
  showTrouble();
  show(byId("sign-in-why"), withCode(why));
  byId("token").focus();
}

const claim = async (token) => (await post("handoff/claim", { token })).token;

async function enter() {
  const attempt = ++attempts;
  let refused = session.token ? "Your session has ended." : "", me;
  session.onRefused = () => {};
  if (location.hash.startsWith("#handoff=")) {
    const token = location.hash.slice("#handoff=".length);
    history.replaceState(null, "", "#/");
    await claim(token).then((it) => (session.token = it), (error) => (refused = error.message));
  }
  while (!me && attempt === attempts) {
    try {
      me = await get("whoami");
    } catch (error) {
      if (error.status) return leave(error.status === 401 ? refused : error.message);
      showTrouble(error.message);
      await pause(1);
    }
  }
  if (attempt !== attempts) return;
  session.onRefused = () => leave("This session has ended, or control has moved elsewhere.");
  byId("repository").textContent = me.repository;
  byId("sign-in").hidden = true;
  byId("sign-out").hidden = !session.token;
  document.body.className = me.role === "viewer" ? "is-signed-in" : "is-signed-in is-operator";
  hooks.onEnter(me);
}

// The admin's token never expires, so the browser keeps a session in its place.
async function tokenToKeep(token) {
  if (/[^!-~]/.test(token)) throw new Error("That is not a token: it has a space, a curly quote or another odd character. Copy it again.");
  const me = await get("whoami", { token }).catch((error) => Promise.reject(error.status === 401 ? new Error("That token is not accepted.") : error));
  if (me.role === "agent") throw new Error("That token is for one task, and cannot open the dashboard.");
  return me.role === "admin" ? claim((await post("handoff", {}, { token })).token) : token;
}

export function signIn(given) {
  hooks = given;
  byId("sign-in").onsubmit = async (event) => {
    event.preventDefault();
    try {
      session.token = await tokenToKeep(byId("token").value.trim());
      enter();
    } catch (error) {
      show(byId("sign-in-why"), withCode(error.message));
    }
    byId("token").value = "";
  };
  byId("sign-out").onclick = async () => {
    if (document.body.matches(".is-operator")) await post("sign-out").catch(() => {});
    session.token = null;
    location.reload(); // So that nothing of the run stays in the page.
  };
  byId("handoff").onclick = async () => {
    const { token } = await post("handoff").catch((error) => toast(error.message, true) ?? {});
    if (!token) return;
    show(byId("handoff-command"), command(`bernstein handoff claim ${token}`));
    show(byId("handoff-link"), command(new URL(`#handoff=${token}`, location).href));
    byId("handoff-dialog").showModal();
  };
  addEventListener("storage", (event) => event.key === "token" && enter());
  addEventListener("hashchange", () => location.hash.startsWith("#handoff=") && enter());
  enter();
}
