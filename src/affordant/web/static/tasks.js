// Orders for work that takes time.

// Gives a function that runs each task once those before it have ended.
export function newQueue() {
  let last = Promise.resolve();
  return (task) => {
    const result = last.then(task);
    last = result.catch(() => {});
    return result;
  };
}

// Gives a function that runs `task`, never twice at once. All calls made during a run share one more run after it.
export function coalesced(task) {
  const inTurn = newQueue();
  let waiting;
  return () => (waiting ??= inTurn(() => ((waiting = null), task())));
}

// Random, and not from `crypto`, which browsers keep from pages on plain HTTP.
export const newKey = () => Math.random().toString(36).slice(2);
