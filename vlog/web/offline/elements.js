// The only way that text reaches the page. It is never read as markup, and nothing in it is invisible.

const INVISIBLE = /([\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/u;
const LONGEST_SHOWN = 100_000;

// `name` is a tag, with an optional ".class". Children are texts or elements; false ones are left out.
export function element(name, ...children) {
  const [tag, className] = name.split(".");
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children.filter(Boolean)) made.append(typeof child === "string" ? visible(child) : child);
  return made;
}

function visible(text) {
  const nodes = new DocumentFragment();
  for (const [at, piece] of text.slice(0, LONGEST_SHOWN).split(INVISIBLE).entries()) {
    if (at % 2 === 0) nodes.append(piece);
    else if (piece === "\n") nodes.append(element("mark", "LF"), "\n");
    else nodes.append(element("mark", `U+${piece.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`));
  }
  if (text.length > LONGEST_SHOWN) nodes.append(element("mark", "the rest is too long to show"));
  return nodes;
}

// Pairs of a name and a value. Those with a null or empty value are left out.
export function pairList(name, pairs) {
  const shown = pairs.filter(([, value]) => value !== null && value !== "");
  return element(name, ...shown.flatMap(([term, value]) => [element("dt", term), element("dd", String(value))]));
}

export const card = (title, ...children) => element("section.card", element("h3", title), ...children);
