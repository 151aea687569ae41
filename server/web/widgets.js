// The parts that every view is made of.

function button(label, action, attributes = {}) {
  return el('button',
      {type: 'button', 'data-key': label, onclick: () => attempt(action), ...attributes},
      label);
}

function badge(text, tone = '') {
  return el('span', {class: `badge ${tone}`}, text);
}

function muted(...children) {
  return el('p', {class: 'muted'}, children);
}

function card(title, controls, ...children) {
  return el('section', {class: 'card', 'aria-label': title},
      el('div', {class: 'heading'}, el('h2', {}, title), el('div', {class: 'controls'}, controls)),
      children);
}

function chooser(label, options, chosen, choose) {
  const onchange = (event) => attempt(() => choose(event.target.selectedIndex));
  return el('label', {}, el('span', {}, label),
      el('select', {'data-key': label, 'aria-label': label, onchange},
          options.map((option, i) => el('option', {selected: i === chosen}, option))));
}

/** Each column is [heading, cellOf, class]. A narrow screen shows each row as a block. */
function table(columns, rows, isCurrent = () => false) {
  return el('table', {},
      el('thead', {}, el('tr', {},
          columns.map(([heading, , kind]) => el('th', {scope: 'col', class: kind}, heading)))),
      el('tbody', {}, rows.map((row) => el('tr', {'aria-current': isCurrent(row) && 'true'},
          columns.map(([heading, cellOf, kind]) =>
              el('td', {class: kind, 'data-label': heading}, cellOf(row)))))));
}

function stepper(text, back, forward) {
  if (!back && !forward) return null;
  return el('div', {class: 'pager'}, el('span', {class: 'muted'}, text),
      button('Previous', back, {disabled: !back}), button('Next', forward, {disabled: !forward}));
}

function offsetPager(offset, limit, total, go) {
  const end = Math.min(offset + limit, total);
  return stepper(`${showCount(offset + 1)}–${showCount(end)} of ${showCount(total)}`,
      offset > 0 && (() => go(offset - limit)), end < total && (() => go(end)));
}

/** A place in a list that comes newest first and is paged by `before`. */
class Cursor {
  #starts = [];

  constructor(size) {
    this.size = size;
  }

  /** One item more than is shown tells whether there is a next page. */
  query() {
    return {before: this.#starts.at(-1), limit: this.size + 1};
  }

  pager(items, refresh) {
    const back = () => {
      this.#starts.pop();
      return refresh();
    };
    const forward = () => {
      this.#starts.push(items[this.size - 1].id);
      return refresh();
    };
    return stepper(`Page ${this.#starts.length + 1}`, this.#starts.length > 0 && back,
        items.length > this.size && forward);
  }
}

function when(timestamp) {
  return el('time', {datetime: timestamp, title: timestamp},
      new Date(timestamp).toLocaleString(undefined, {dateStyle: 'medium', timeStyle: 'short'}));
}

/** Scrolls, so the keyboard must be able to reach it. */
function verbatim(text) {
  return el('pre', {tabindex: 0}, text);
}
