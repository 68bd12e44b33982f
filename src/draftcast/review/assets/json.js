// Reads and edits JSON as text. JSON.parse would round numbers and reorder keys.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{},:]|[^\s"[\]{},:]+/g;
const OPENERS = new Set("[{");
const CLOSERS = new Set("]}");

// Each value by its JSON Pointer, outer ones first. Throws unless `json` is valid.
function nodesOf(json) {
  JSON.parse(json);
  const tokens = json.matchAll(TOKEN);
  const next = () => tokens.next().value;
  const nodes = new Map();

  function read(token, path, pointer) {
    if (nodes.has(pointer)) throw new SyntaxError(`The key ${path.at(-1)} appears twice.`);
    const node = { pointer, path, start: token.index, isLeaf: true };
    nodes.set(pointer, node);
    const opener = token[0];
    for (let index = 0; OPENERS.has(opener) && !CLOSERS.has((token = next())[0]); index++) {
      if (token[0] === ",") token = next();
      const step = opener === "[" ? index : JSON.parse(token[0]);
      if (opener === "{") [, token] = [next(), next()];
      node.isLeaf = false;
      const escaped = `${step}`.replaceAll("~", "~0").replaceAll("/", "~1");
      read(token, [...path, step], `${pointer}/${escaped}`);
    }
    node.end = token.index + token[0].length;
    node.json = json.slice(node.start, node.end);
  }

  read(next(), [], "");
  return nodes;
}

function replaced(json, pointer, part) {
  const { start, end } = nodesOf(json).get(pointer);
  return json.slice(0, start) + part + json.slice(end);
}

const isWithin = (pointer, outer) => `${pointer}/`.startsWith(`${outer}/`);

// On one line, or with `indent` on many.
function formatted(json, indent = "") {
  let depth = 0;
  const newline = () => (indent ? `\n${indent.repeat(depth)}` : "");
  const spaced = (token, at, tokens) => {
    if (OPENERS.has(token) && !CLOSERS.has(tokens[at + 1])) {
      depth++;
      return token + newline();
    }
    if (CLOSERS.has(token) && !OPENERS.has(tokens[at - 1])) {
      depth--;
      return newline() + token;
    }
    if (token === ",") return `,${newline() || " "}`;
    return token === ":" ? ": " : token;
  };
  return json.match(TOKEN).map(spaced).join("");
}

function isJson(text) {
  try {
    return Boolean(nodesOf(text));
  } catch {
    return false;
  }
}

const KINDS = { '"': "text", t: "boolean", f: "boolean", n: null, "[": "JSON", "{": "JSON" };

// Null for null, which says nothing of its field's type.
const kindOf = (json) => (json[0] in KINDS ? KINDS[json[0]] : "number");

// A string without its quotes.
const plain = (json) => (kindOf(json) === "text" ? JSON.parse(json) : json);
