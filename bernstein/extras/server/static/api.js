// The token stays in this tab's storage and goes in a header. A cookie would be sent to every port of this host.

export const session = {
  get token() { return sessionStorage.getItem("token"); },
  set token(value) { value ? sessionStorage.setItem("token", value) : sessionStorage.removeItem("token"); },
  onRefused() {},
};

async function request(path, { method = "GET", body, signal } = {}) {
  const headers = { "Content-Type": "application/json" };
  const token = session.token;
  if (token) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body) });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (response.status === 401 && token === session.token) session.onRefused();
  throw Object.assign(new Error(detail), { status: response.status });
}

export const get = async (path) => (await request(path)).json();
export const getText = async (path) => (await request(path)).text();
export const post = async (path, body = {}) => (await request(path, { method: "POST", body })).json();
export const taskPath = (id, rest = "") => `tasks/${encodeURIComponent(id)}${rest}`;
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

// EventSource cannot send a header. The page only needs to know that something happened.
export async function listen(signal, onNews, onLink) {
  while (!signal.aborted) {
    try {
      const reader = (await request("events", { signal })).body.getReader();
      onLink(true);
      while (!(await reader.read()).done) onNews();
    } catch {
      // It is tried again below.
    }
    if (!signal.aborted) onLink(false);
    await pause(1);
  }
}
