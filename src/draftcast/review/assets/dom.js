// Builds elements. Strings become text nodes, so no row's text is ever read as markup.

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter(Boolean));
  return made;
}

// Rounded down, so that nothing doubtful reads as 100%.
const percent = (share) => (share == null ? "" : `${Math.floor(share * 100 + 1e-9)}%`);

function warn(message) {
  Object.assign(byId("alert"), { textContent: message, hidden: !message });
}
