// Time against local size, and the best time so far against the search's own time.

/** Failed trials have no time, so they sit in a strip above the plot. A pixel is drawn once. */
function trialPoints(trials, xOf, y, box, choose) {
  const taken = new Set();
  const plain = [];
  const special = [];
  for (const trial of trials) {
    const ok = trial.outcome === 'ok';
    const [px, py] = [xOf(trial), ok ? y(trial.time_us) : box.top - 14].map(Math.round);
    const roles = rolesOf(trial);
    const pixel = `${px >> 1} ${py >> 1}`;
    if (roles.length === 0 && taken.has(pixel)) continue;
    taken.add(pixel);
    const dot = ok ?
        svg('circle', {class: trial.rewrite ? 'dot variant' : 'dot', cx: px, cy: py, r: 3}) :
        mark('failed', px, py, 0.8);
    (roles.length > 0 ? special : plain).push(
        svg('g', {class: 'point', onclick: () => choose([trial], `trial ${trial.index + 1}`)},
            svg('title', {}, `${showConfig(trial)}: `,
                ok ? showTime(trial.time_us) : showOutcome(trial.outcome)),
            dot, roles.map((kind) => mark(kind, px, py))));
  }
  return [plain, special];
}

function timesOf(trials) {
  return trials.filter((trial) => trial.outcome === 'ok').map((trial) => trial.time_us);
}

function localSizePlot(trials, choose) {
  const sizes = trials.map(localOf).filter(Boolean).map(product);
  const [least, most] = sizes.length > 0 ? extent(sizes) : [1, 1];
  // The driver's own choice is unknown, so it gets a place of its own to the left.
  const driver = sizes.length < trials.length ? least / Math.max(2, (most / least) ** 0.2) : null;
  const xScale = logScale((driver ?? least) / 1.3, most * 1.3, (count) => {
    const powers = powerTicks(least, most, count, 2);
    const ticks =
        (powers.length > 1 ? powers : [...new Set([least, most])]).map((v) => [v, String(v)]);
    return [...(driver ? [[driver, 'driver']] : []), ...(sizes.length > 0 ? ticks : [])];
  });
  const plot = {title: 'Time against local size', xTitle: 'items per group', xScale,
      yScale: timeScale(timesOf(trials))};
  return responsive((width) => timePlot({...plot, width}, (x, y, box) =>
      trialPoints(trials, (trial) => x(localOf(trial) ? product(localOf(trial)) : driver), y, box,
          choose)));
}

/** Trials from before their times were recorded are plotted by their order. */
function progressPlot(all, choose) {
  const timed = all.every((trial) => trial.outcome !== 'ok' || trial.elapsed !== undefined);
  const at = (trial) => timed ? trial.elapsed : trial.index + 1;
  const trials = all.filter((trial) => at(trial) !== undefined).sort((a, b) => at(a) - at(b));
  const records = [];
  for (const trial of trials) {
    if (trial.time_us < (records.at(-1)?.time_us ?? Infinity)) records.push(trial);
  }
  const end = Math.max(at(trials.at(-1)), 0.001) * 1.04;
  const xScale = {
    at: (value) => value / end,
    ticks: (count) => evenTicks(0, end, count, timed ? 0 : 1).map((v) => [v, threeDigits(v)]),
  };
  // Far slower trials would flatten the line.
  const slowest = Math.max(records[0].time_us, 2 * records.at(-1).time_us);
  const shown = trials.filter((trial) => trial.time_us <= slowest || trial.marks.length > 0);
  const plot = {
    title: 'Best so far', xTitle: timed ? 'seconds of tuning' : 'trials, in order', xScale,
    yScale: timeScale(timesOf(shown)),
  };
  return responsive((width) => timePlot({...plot, width}, (x, y, box) => {
    const steps = records.map((trial) => `H${x(at(trial))}V${y(trial.time_us)}`).join('');
    const d = `M${x(at(records[0]))} ${y(records[0].time_us)}${steps}H${box.right}`;
    const [plain, special] = trialPoints(shown, (trial) => x(at(trial)), y, box, choose);
    return [plain, svg('path', {class: 'record', d}), special];
  }));
}
