// The search behind one result: its three pictures, and its trials.

/** Adds each trial's place in the search, and the kinds of MARKS that it gets. */
function markTrials({trials, result, default: reference}) {
  const roles = [['default', reference], ['winner', result.finalists[0]],
      ['rewritten', result.rewritten?.finalists[0]]]
      .filter(([, config]) => config).map(([kind, config]) => [kind, showConfig(config)]);
  return trials.map((trial, index) => {
    const settings = showConfig(trial);
    const marks = roles.filter(([, wanted]) => wanted === settings).map(([kind]) => kind);
    return {...trial, index, marks: trial.outcome === 'ok' ? marks : [...marks, 'failed']};
  });
}

function heatCard(trials, workParams, choose) {
  const columns = localAxes(trials);
  const works = workAxes(trials, workParams);
  // Where the local size is all that varies, its second dimension makes the rows.
  const rows = [...works, ...columns.slice(3)];
  const onlyLocal = works.length === 1 && columns.length > 1;
  const crowded = bands(trials, columns[0], columnsThatFit(innerWidth - 100)).merged;
  let across = columns.length > 1 && crowded ? 1 : 0;
  let up = 0;
  if (onlyLocal) [across, up] = [2, 1];

  const picture = el('div');
  const draw = () =>
      fill(picture, responsive((room) => heatMap(trials, columns[across], rows[up], room, choose)));
  const control = (label, axes, chosen, set) => axes.length > 1 &&
      chooser(label, axes.map(({name}) => name), chosen, (i) => {
        set(i);
        draw();
      });
  draw();
  return card('Local size against work per item',
      [control('Rows', rows, up, (i) => up = i),
          control('Columns', columns, across, (i) => across = i)],
      picture, heatLegend(trials),
      muted('A cell shows its fastest trial; choose one to list them all. Trials are timed ',
          'roughly, and the winner comes from a careful final among the best.'));
}

class SearchView {
  #list = null;

  constructor(app, kernel, search) {
    const trials = markTrials(search);
    if (trials.length === 0) {
      this.node = card('Trials', null, muted('No trials are stored for this result.'));
      return;
    }
    this.#list = new TrialList(app, search, trials);
    const choose = (chosen, name) => this.#list.narrow(chosen, name);
    const dot = (kind, label) =>
        legendItem(svg('circle', {class: kind, cx: 9, cy: 9, r: 3}), label);
    const plotCard = (title, plot) => card(title, null, plot(trials, choose),
        el('ul', {class: 'legend'}, dot('dot', 'trial'),
            trials.some((trial) => trial.rewrite) && dot('dot variant', 'rewritten'),
            markLegend(trials)));
    this.node = el('div', {class: 'stack'},
        fastestOf(trials) && [
          heatCard(trials, kernel.work_params, choose),
          el('div', {class: 'pair'}, plotCard('Time against local size', localSizePlot),
              plotCard('Best so far', progressPlot)),
        ],
        this.#list.node);
  }

  refresh() {
    this.#list?.refresh();
  }
}
