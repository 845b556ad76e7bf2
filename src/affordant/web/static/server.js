// Calls to the server, and its refusals in words. Users' text only ever goes into textContent.

const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) {
  sessionStorage.token = given;
  history.replaceState(null, "", location.pathname);
}

export async function call(path, body, method = body ? "POST" : "GET") {
  const headers = sessionStorage.token ? { Authorization: `Bearer ${sessionStorage.token}` } : {};
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(`v1/${path}`, { method, headers, body }).catch(() => {
    throw new Error("The server does not answer. Is affordant serve still running, and the file within its limit?");
  });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: response.statusText }));
  throw Object.assign(new Error(problem.detail), { status: response.status });
}

export function form(fields) {
  const data = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) data.append(name, value);
  return data;
}

const problems = document.querySelector("#problems");

export function complain(error) {
  problems.append(Object.assign(document.createElement("li"), { textContent: error.message ?? error }));
  problems.scrollIntoView({ block: "nearest" });
}

export function clearProblems() {
  problems.replaceChildren();
}
