// The token stays in this origin's storage and goes in a header. A cookie would be sent to every port of this host.

export const session = {
  get token() { return localStorage.getItem("token"); },
  set token(value) { value ? localStorage.setItem("token", value) : localStorage.removeItem("token"); },
  onRefused() {},
};

// An error's `status` is 0 if the server gave no answer.
const failure = (message, status) => Object.assign(new Error(message), { status });

export async function request(path, { method = "GET", body, signal, token = session.token } = {}) {
  const headers = { "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(path, { method, headers, signal, body: body && JSON.stringify(body) }).catch(() => {
    throw failure("The server does not answer. Is `bernstein serve` still running?", 0);
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (response.status === 401 && token === session.token) session.onRefused();
  throw failure(detail, response.status);
}

const json = (response) => response.json().catch(() => Promise.reject(failure("The server's answer was cut short. Try again.", 0)));

export const get = (path, options) => request(path, options).then(json);
export const post = (path, body = {}, options = {}) => get(path, { method: "POST", body, ...options });
export const runPath = (run, rest = "") => `runs/${encodeURIComponent(run)}${rest}`;
// A browser would take the ids `.` and `..` for steps in the path, however they were escaped, so a space follows them.
export const taskPath = (id, rest = "") => `tasks/${encodeURIComponent(id.replace(/^\.\.?$/, "$& "))}${rest}`;
export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

// For what is dear to ask for: it is asked for again only when its version has changed.
export function cached() {
  let known = {};
  return async (path, version) => {
    if (known.path !== path || known.version !== version) known = { path, version, answer: await get(path) };
    return known.answer;
  };
}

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

// What only this browser needs to remember, such as text that has not been sent.
export const kept = {
  get: (key, otherwise) => JSON.parse(localStorage.getItem(`kept ${key}`)) ?? otherwise,
  set: (key, value) => (value?.length ? localStorage.setItem(`kept ${key}`, JSON.stringify(value)) : localStorage.removeItem(`kept ${key}`)),
};
