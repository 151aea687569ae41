// What the pictures share: marks, scales, frames and their response to the page's width.

const MARKS = {
  default: {label: 'default', path: 'M0-6L6 0L0 6L-6 0Z'},
  winner: {label: 'winner',
      path: 'M0-8L2.3-2.9L7.8-2.3L3.7 1.5L4.8 7L0 4.2L-4.8 7L-3.7 1.5L-7.8-2.3L-2.3-2.9Z'},
  rewritten: {label: 'rewritten winner', path: 'M0-7L7 5.5H-7Z'},
  failed: {label: 'failed', path: 'M-4-4L4 4M4-4L-4 4'},
};

function mark(kind, x, y, scale = 1) {
  return svg('path', {class: `mark ${kind}`, d: MARKS[kind].path,
      transform: `translate(${x} ${y}) scale(${scale})`});
}

function hasMark(trials, kind) {
  return trials.some((trial) => trial.marks.includes(kind));
}

/** Whether it is the default or a winner. */
function rolesOf(trial) {
  return trial.marks.filter((kind) => kind !== 'failed');
}

function legendItem(shape, label) {
  return el('li', {}, svg('svg', {width: 18, height: 18, 'aria-hidden': 'true'}, shape), label);
}

function markLegend(trials) {
  return Object.entries(MARKS).filter(([kind]) => hasMark(trials, kind))
      .map(([kind, {label}]) => legendItem(mark(kind, 9, 9), label));
}

/** A node that holds `draw(width)`, drawn again when the width changes, so text keeps its size. */
function responsive(draw) {
  const node = el('div', {class: 'picture'});
  let drawnAt = 0;
  const observer = new ResizeObserver(() => requestAnimationFrame(() => {
    if (!node.isConnected) return observer.disconnect();
    if (node.clientWidth === drawnAt) return;
    drawnAt = node.clientWidth;
    fill(node, draw(drawnAt));
  }));
  observer.observe(node);
  return node;
}

function extent(values) {
  return values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)],
      [Infinity, -Infinity]);
}

/** About `count` round values from `low` to `high`. */
function evenTicks(low, high, count, least = 0) {
  const rough = Math.max((high - low) / count, least);
  const step = [1, 2, 5, 10].map((m) => m * 10 ** Math.floor(Math.log10(rough)))
      .find((s) => s >= rough);
  const ticks = [];
  for (let i = Math.ceil(low / step); i * step <= high; ++i) ticks.push(i * step);
  return ticks;
}

/** `factors` times each power of `base` from `low` to `high`, thinned to at most `count`. */
function powerTicks(low, high, count, base, factors = [1]) {
  const ticks = [];
  for (let power = Math.floor(Math.log(low) / Math.log(base)); base ** power <= high; ++power) {
    ticks.push(...factors.map((m) => m * base ** power).filter((v) => v >= low && v <= high));
  }
  if (ticks.length > count && factors.length > 1) return powerTicks(low, high, count, base);
  return ticks.filter((_, i) => i % Math.ceil(ticks.length / count) === 0);
}

/** A scale has `at`, from a value to 0..1, and `ticks`, from a count to [value, label] pairs. */
function logScale(low, high, ticks) {
  return {at: (value) => Math.log(Math.max(value, low) / low) / Math.log(high / low), ticks};
}

function timeScale(times) {
  const [least, most] = extent(times).map((us) => Math.max(us, 0.01));
  const margin = Math.max(1.03, (most / least) ** 0.06);
  const [low, high] = [least / margin, most * margin];
  return logScale(low, high, (count) =>
      (high / low < 6 ? evenTicks(low, high, count) :
          powerTicks(low, high, count + 2, 10, [1, 2, 5]))
          .map((us) => [us, showTime(us)]));
}

/** A plot of times. `draw(x, y, box)` gets functions from values to pixels, and the edges. */
function timePlot({width, title, xTitle, xScale, yScale}, draw) {
  const height = 270;
  const box = {left: 58, right: width - 12, top: 26, bottom: height - 42};
  const x = (value) => box.left + xScale.at(value) * (box.right - box.left);
  const y = (value) => box.bottom - yScale.at(value) * (box.bottom - box.top);
  return svg('svg', {width, height, role: 'img', 'aria-label': title},
      yScale.ticks(5).map(([value, label]) => [
        svg('line', {class: 'grid', x1: box.left, x2: box.right, y1: y(value), y2: y(value)}),
        svg('text', {class: 'end', x: box.left - 8, y: y(value) + 4}, label),
      ]),
      svg('line', {class: 'axis', x1: box.left, x2: box.right, y1: box.bottom, y2: box.bottom}),
      xScale.ticks(Math.max(2, Math.floor(width / 64))).map(([value, label]) => [
        svg('line', {class: 'axis', x1: x(value), x2: x(value), y1: box.bottom,
            y2: box.bottom + 4}),
        svg('text', {class: 'middle', x: x(value), y: box.bottom + 18}, label),
      ]),
      svg('text', {class: 'middle name', x: (box.left + box.right) / 2, y: height - 4}, xTitle),
      draw(x, y, box));
}
