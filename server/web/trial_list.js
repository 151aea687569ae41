// A search's trials as a table, and why one of them failed.

const TRIALS_PER_PAGE = 8;
const MEANINGS = {
  wrong: 'Its output failed a check.',
  build_failed: 'The compiler rejected it.',
  refused: 'The driver would not launch it.',
  crashed: 'It crashed the worker that ran it.',
  timeout: 'It did not finish in time.',
};

class TrialList {
  #trials;
  #filter;
  #narrowed = null;
  #failedOnly = false;
  #offset = 0;
  #explained = null;
  #table = el('div');
  #detail = el('div', {'aria-live': 'polite'});

  constructor(app, search, trials) {
    this.app = app;
    this.search = search;
    this.#trials = trials;
    const failed = trials.filter((trial) => trial.outcome !== 'ok');
    const choices = ['all, fastest first', 'failed'];
    this.#filter = failed.length > 0 && chooser('Show', choices, 0, (i) => {
      this.#failedOnly = i === 1;
      this.#show(null);
    });
    this.node = card('Trials', this.#filter, this.#table, this.#detail);
    if (failed.length === trials.length) this.#explained = failed[0];
    this.#draw();
  }

  /** Lists only these, and explains the first that failed. */
  narrow(trials, name) {
    this.#failedOnly = false;
    if (this.#filter) this.#filter.querySelector('select').selectedIndex = 0;
    this.#show({trials, name});
    this.#explain(trials.find((trial) => trial.outcome !== 'ok'));
    this.node.scrollIntoView({block: 'nearest'});
  }

  /** The token may have come or gone. */
  refresh() {
    const trial = this.#explained;
    fillIfChanged(this.#detail, [trial?.index, this.app.source.token],
        () => trial && this.#why(trial));
  }

  #show(narrowed) {
    this.#narrowed = narrowed;
    this.#offset = 0;
    this.#explain(null);
  }

  #explain(trial) {
    this.#explained = trial;
    this.#draw();
    this.refresh();
  }

  #draw() {
    const time = (trial) => trial.time_us ?? Number.MAX_VALUE;
    const trials = (this.#narrowed?.trials ?? this.#trials)
        .filter((trial) => !this.#failedOnly || trial.outcome !== 'ok')
        .sort((a, b) => time(a) - time(b));
    const go = (offset) => {
      this.#offset = offset;
      this.#draw();
    };
    const roles = (trial) => rolesOf(trial).map((kind) => badge(MARKS[kind].label, 'info'));
    fill(this.#table,
        this.#narrowed ?
            el('p', {class: 'controls'}, `Only ${this.#narrowed.name}`,
                button('Show all', () => this.#show(null))) :
            muted(`Job ${this.search.job}: ${showOutcomes(this.search.outcomes)}`),
        table([
          ['Settings', (trial) => el('code', {}, showConfig(trial)), 'title long'],
          ['Trial', (trial) => showCount(trial.index + 1), 'number'],
          ['Outcome', (trial) =>
              [badge(showOutcome(trial.outcome), trial.outcome === 'ok' ? '' : 'bad'), roles(trial)]],
          ['Time', (trial) => trial.outcome === 'ok' && showTime(trial.time_us), 'number'],
          ['', (trial) => trial.outcome !== 'ok' &&
              button('Why?', () => this.#explain(trial), {'data-key': `why ${trial.index}`}),
                  'number'],
        ], trials.slice(this.#offset, this.#offset + TRIALS_PER_PAGE),
            (trial) => trial === this.#explained),
        offsetPager(this.#offset, TRIALS_PER_PAGE, trials.length, go));
  }

  #why(trial) {
    const {source} = this.app;
    const log = el('div');
    if (source.token) {
      attempt(async () => {
        const [{detail}] = await source.get(`jobs/${this.search.job}/trials`,
            {size: this.search.size, offset: trial.index, limit: 1});
        fill(log, detail && verbatim(detail));
      });
    } else {
      fill(log, muted(source.live ? 'Its log needs the token.' :
          'A report leaves logs out, since they quote source and data.'));
    }
    return el('div', {class: 'detail'},
        el('h3', {}, `Trial ${trial.index + 1}: ${showConfig(trial)}`),
        el('p', {}, MEANINGS[trial.outcome]), log);
  }
}
