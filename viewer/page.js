// The page's elements, and its one box for what has gone wrong.

/** @template {Element} T @param {string} id @param {new () => T} type @returns {T} */
export function find(id, type) {
  const element = document.getElementById(id);
  if (!(element instanceof type)) throw new Error(`The page lacks #${id}.`);
  return element;
}

/** @param {string} id @returns {HTMLElement} */
export const part = (id) => find(id, HTMLElement);

/** By what they concern, the troubles that last. @type {Map<string, string>} */
const troubles = new Map();

/** Shows a trouble, or without one takes back the last of its kind. @param {string} kind @param {unknown} [trouble] */
export function setTrouble(kind, trouble) {
  if (trouble === undefined) troubles.delete(kind);
  else troubles.set(kind, trouble instanceof Error ? trouble.message : String(trouble));
  const text = [...new Set(troubles.values())].join("\n");
  const box = part("message");
  // A screen reader says it again whenever it is set.
  if (box.textContent !== text) box.textContent = text;
  box.hidden = troubles.size === 0;
}
