// Builds elements. Strings only ever become text nodes or attribute values.

function furnish(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') node.addEventListener(name.slice('on'.length), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? '' : value);
  }
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child);
  }
  return node;
}

/** Children may be nested lists. Attributes and children that are false or null are left out. */
function el(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return furnish(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);
}

/** Replaces a node's children. The focus passes to the element with the same data-key. */
function fill(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  node.replaceChildren();
  furnish(node, {}, children);
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({preventScroll: true});
}

/** Like `fill`, but a poll that brings the same `data` leaves selections and scrolling alone. */
function fillIfChanged(node, data, draw) {
  const text = JSON.stringify(data);
  if (node.drawnFrom === text) return;
  node.drawnFrom = text;
  fill(node, draw());
}

/** A function that runs `load`, and gives the result to `show` unless a later call has begun. */
function latestOnly(load, show) {
  let calls = 0;
  return async () => {
    const call = ++calls;
    const data = await load();
    if (call === calls) await show(data);
  };
}

/** Good news goes by itself. */
function notify(text, tone = 'good') {
  const message = el('p', {class: tone}, el('span', {}, text), button('Dismiss', () => notify('')));
  fill(document.getElementById('notice'), text && message);
  if (tone === 'good') setTimeout(() => message.remove(), 6000);
}

/** Shows a failure instead of losing it in the console. */
async function attempt(work) {
  try {
    await work();
  } catch (error) {
    notify(error.message, 'bad');
  }
}
