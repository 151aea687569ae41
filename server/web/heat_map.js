// Local size against work per item. A cell has the colour of its fastest trial.

/** Upper bounds, as multiples of the fastest trial's time. */
const HEAT_STEPS = [1.05, 1.15, 1.35, 1.7, 2.5, 5, Infinity];
const MOST_COLUMNS = 48;
const MOST_ROWS = 28;
const LEAST_CELL_WIDTH = 16;
const CELL_HEIGHT = 28;
const LETTER_WIDTH = 7.2;

function fastestOf(trials) {
  return trials.reduce((best, trial) => trial.time_us < (best?.time_us ?? Infinity) ? trial : best,
      null);
}

function heatCells(trials, columns, rows) {
  const cells = new Map();
  trials.forEach((trial, i) => {
    const [column, row] = [columns.indices[i], rows.indices[i]];
    const key = `${column} ${row}`;
    if (!cells.has(key)) cells.set(key, {key, column, row, trials: []});
    cells.get(key).trials.push(trial);
  });
  return [...cells.values()];
}

/** A cell in which only some trials failed gets a small cross in its corner. */
function cellMarks(cell, width) {
  const kinds = Object.keys(MARKS).filter((kind) => hasMark(cell.trials, kind));
  const central = kinds.filter((kind) => kind !== 'failed' || !fastestOf(cell.trials));
  const pitch = Math.min(16, (width - 2) / central.length);
  return kinds.map((kind) => central.includes(kind) ?
      mark(kind, width / 2 + pitch * (central.indexOf(kind) - (central.length - 1) / 2),
          CELL_HEIGHT / 2, Math.min(1, pitch / 14)) :
      [svg('circle', {class: 'corner', cx: width - 6, cy: 6, r: 4.5}),
          mark(kind, width - 6, 6, 0.55)]);
}

/** The nearest cell in an arrow key's direction. Row 0 is at the bottom. */
function neighbour(cells, from, key) {
  const direction =
      {ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1]}[key];
  if (!direction) return null;
  const [dx, dy] = direction;
  const ahead = (cell) => (cell.column - from.column) * dx + (cell.row - from.row) * dy;
  const aside = (cell) => Math.abs((cell.column - from.column) * dy + (cell.row - from.row) * dx);
  const distance = (cell) => ahead(cell) + MOST_COLUMNS * aside(cell);
  return cells.filter((cell) => ahead(cell) > 0)
      .sort((a, b) => distance(a) - distance(b))[0] ?? from;
}

function describeCell(cell) {
  const fastest = fastestOf(cell.trials);
  const failed = cell.trials.filter((trial) => trial.outcome !== 'ok').length;
  return [
    fastest && showTime(fastest.time_us), plural(cell.trials.length, 'trial'),
    failed > 0 && `${failed} failed`,
    ...cell.trials.flatMap(rolesOf).map((kind) => MARKS[kind].label),
  ].filter(Boolean).join(', ');
}

/** The map is one stop for the Tab key, and the arrow keys move within it. */
function wireCells(cells, choose) {
  let stop = cells.find((cell) => hasMark(cell.trials, 'winner')) ?? cells[0];
  stop.node.setAttribute('tabindex', 0);
  const moveTo = (cell) => {
    stop.node.setAttribute('tabindex', -1);
    stop = cell;
    stop.node.setAttribute('tabindex', 0);
    stop.node.focus();
  };
  for (const cell of cells) {
    cell.node.addEventListener('click', () => {
      moveTo(cell);
      choose(cell.trials, cell.name);
    });
    cell.node.addEventListener('keydown', (event) => {
      const next = neighbour(cells, cell, event.key);
      if (next) moveTo(next);
      else if (event.key === 'Enter' || event.key === ' ') choose(cell.trials, cell.name);
      else return;
      event.preventDefault();
    });
  }
}

function columnsThatFit(room) {
  return Math.max(4, Math.min(MOST_COLUMNS, Math.floor(room / LEAST_CELL_WIDTH)));
}

/** `choose(trials, name)` hears of a cell that was clicked or entered. */
function heatMap(trials, across, up, room, choose) {
  const longest = ({labels}) => LETTER_WIDTH * Math.max(...labels.map((label) => label.length));
  const rows = bands(trials, up, MOST_ROWS);
  const left = longest(rows) + 12;
  const columns = bands(trials, across, columnsThatFit(room - left));
  const width = Math.min(240, (room - left - 1) / columns.labels.length);
  const upright = longest(columns) > width - 4;
  const top = 22;
  const right = left + width * columns.labels.length;
  const bottom = top + CELL_HEIGHT * rows.labels.length;
  const height = bottom + (upright ? longest(columns) + 10 : 18) + 22;
  const x = (column) => left + width * column;
  const y = (row) => bottom - CELL_HEIGHT * (row + 1);

  const best = fastestOf(trials).time_us;
  const cells = heatCells(trials, columns, rows);
  for (const cell of cells) {
    const fastest = fastestOf(cell.trials);
    const heat = fastest ? HEAT_STEPS.findIndex((step) => !(fastest.time_us > step * best)) :
        'failed';
    const transform = `translate(${x(cell.column)} ${y(cell.row)})`;
    cell.name =
        `${across.name} ${columns.labels[cell.column]}, ${up.name} ${rows.labels[cell.row]}`;
    cell.node = svg('g',
        {class: 'cell', role: 'button', tabindex: -1, 'data-key': cell.key, transform},
        svg('title', {}, `${cell.name}: ${describeCell(cell)}`),
        svg('rect', {class: `heat-${heat}`, x: 1, y: 1, width: width - 2, height: CELL_HEIGHT - 2,
            rx: 3}),
        cellMarks(cell, width));
  }
  wireCells(cells, choose);

  const columnLabel = (label, i) => upright ?
      svg('text', {class: 'end',
          transform: `translate(${x(i + 0.5) + 4} ${bottom + 6}) rotate(-90)`}, label) :
      svg('text', {class: 'middle', x: x(i + 0.5), y: bottom + 16}, label);
  return svg('svg', {width: room, height, role: 'group', 'aria-label': 'Heat map'},
      svg('text', {class: 'name', x: 0, y: 12}, up.name),
      svg('rect', {class: 'untried', x: left, y: top, width: right - left, height: bottom - top,
          rx: 4}),
      rows.labels.map((label, i) =>
          svg('text', {class: 'end', x: left - 8, y: y(i - 0.5) + 4}, label)),
      columns.labels.map(columnLabel),
      svg('text', {class: 'middle name', x: (left + right) / 2, y: height - 4}, across.name),
      cells.map((cell) => cell.node));
}

function heatLegend(trials) {
  const swatch = (kind) => svg('rect', {class: kind, x: 1, y: 1, width: 16, height: 16, rx: 3});
  return el('div', {class: 'legends'},
      el('ul', {class: 'legend'}, markLegend(trials), legendItem(swatch('untried'), 'not tried')),
      el('ul', {class: 'legend'}, el('li', {}, 'Time over the fastest:'),
          HEAT_STEPS.map((step, i) =>
              legendItem(swatch(`heat-${i}`), step === Infinity ? 'more' : `${step}×`))));
}
