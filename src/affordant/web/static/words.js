// Names and numbers as people read them.

export const spoken = (action) => action.replaceAll("_", " ");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;
export const firstFew = (names) => names.slice(0, 5).join(", ") + (names.length > 5 ? ` and ${names.length - 5} more` : "");
