// Calls to the server, and its refusals in words.

import { notify, withdraw } from "./notices.js";

// Moves a token from the address into this tab's storage, and says whether there was one.
export function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    sessionStorage.token = given;
    history.replaceState(null, "", location.pathname);
  }
  return Boolean(given);
}

// `body` is a form, or else is sent as JSON. An error has the answer's `status`, or 0 if there was none.
export async function call(path, body, method = body ? "POST" : "GET") {
  const headers = sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(`v1/${path}`, { method, headers, body }).catch(() => null);
  if (!response || response.status === 401) {
    const cause = response
      ? "This server needs its token: open the link that affordant serve printed."
      : "The server does not answer. Is affordant serve still running?";
    notify("server", cause);
    throw Object.assign(new Error(cause), { status: response?.status ?? 0, isNotified: true, mayPass: true });
  }
  withdraw("server");
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The server failed: ${response.statusText}` }));
  throw Object.assign(new Error(problem.detail), { status: response.status, mayPass: response.status === 503 });
}

export const json = async (...request) => (await call(...request)).json();

// For `catch`, where an error belongs to no card.
export const complain = (subject) => (error) => void (error.isNotified || notify(subject, error.message));

export function form(fields) {
  const data = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) data.append(name, value);
  return data;
}
