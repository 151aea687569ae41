// Ways to sort trials into the heat map's rows and columns. An axis gives each trial a label, and
// numbers by which the labels are ordered.

function product(numbers) {
  return numbers.reduce((a, b) => a * b, 1);
}

/** Null if the driver chose it. */
function localOf(trial) {
  return trial.local ?? trial.tied_local ?? null;
}

function numberAxis(name, valueOf) {
  return {name, place: (trial) => ({label: String(valueOf(trial)), order: [valueOf(trial)]})};
}

function localAxis(name, labelOf, orderOf) {
  const place = (trial) => {
    const local = localOf(trial);
    return local ? {label: String(labelOf(local)), order: orderOf(local)} :
        {label: 'driver', order: [0], alone: true};
  };
  return {name, place};
}

function localAxes(trials) {
  const dimensions = trials.map(localOf).find(Boolean)?.length ?? 1;
  const shape =
      localAxis('local size', (local) => local.join('×'), (local) => [product(local), ...local]);
  if (dimensions === 1) return [shape];
  return [shape, localAxis('items per group', product, (local) => [product(local)]),
    ...[...'xyz'.slice(0, dimensions)].map((letter, d) =>
        localAxis(`local size in ${letter}`, (local) => local[d], (local) => [local[d]]))];
}

/** The first is the best guess at "work per item". */
function workAxes(trials, workParams) {
  const varying = Object.keys(trials[0].params)
      .filter((name) => trials.some((trial) => trial.params[name] !== trials[0].params[name]));
  const work = workParams.filter((name) => varying.includes(name));
  const byRewrite = {
    name: 'rewritten work per item',
    place: ({rewrite}) => rewrite ?
        {label: showRewrite(rewrite),
          order: [product(rewrite.work_per_item), ...rewrite.work_per_item,
              Number(rewrite.contiguous)]} :
        {label: 'as written', order: [0], alone: true},
  };
  return [
    trials.some((trial) => trial.rewrite) && byRewrite,
    work.length > 1 &&
        numberAxis(work.join(' × '), (trial) => product(work.map((name) => trial.params[name]))),
    ...[...new Set([...work, ...varying])].map((name) =>
        numberAxis(name, (trial) => trial.params[name])),
    {name: 'all trials', place: () => ({label: 'all', order: [0]})},
  ].filter(Boolean);
}

function compareOrders(a, b) {
  const d = a.findIndex((value, i) => value !== b[i]);
  return d < 0 ? 0 : a[d] - b[d];
}

/** At most `most` ordered labels, and each trial's index. Neighbours share a label if they must. */
function bands(trials, axis, most) {
  const places = trials.map(axis.place);
  const distinct = [...new Map(places.map((place) => [place.label, place])).values()]
      .sort((a, b) => compareOrders(a.order, b.order));
  const groups = distinct[0].alone ? [[distinct.shift()]] : [];
  const step = Math.ceil(distinct.length / (most - groups.length));
  for (let i = 0; i < distinct.length; i += step) groups.push(distinct.slice(i, i + step));
  const indexOf = new Map(groups.flatMap((group, i) => group.map(({label}) => [label, i])));
  return {
    labels: groups.map((group) => group.length > 1 ? `${group[0].label}–${group.at(-1).label}` :
        group[0].label),
    indices: places.map(({label}) => indexOf.get(label)),
    merged: step > 1,
  };
}
