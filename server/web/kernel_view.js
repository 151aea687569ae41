// One kernel: a page of its results, and everything about the chosen one.

const RESULTS_PER_PAGE = 8;

function resultBadges({result, stale}) {
  const tones = {verified: 'good', unverified: 'warn', broken: 'bad'};
  return [badge(result.verdict, tones[result.verdict]), stale && badge('stale', 'warn'),
    result.pinned && badge('pinned')];
}

function figureTile(label, value, ...notes) {
  return el('div', {class: 'tile'}, el('dt', {}, label),
      el('dd', {}, el('strong', {}, value), notes.map((note) => note && el('span', {}, note))));
}

function resultTiles(search) {
  const {result} = search;
  const [winner] = result.finalists;
  const rewritten = result.rewritten?.finalists[0];
  const settings = (config) => config && el('code', {}, showConfig(config));
  return winner && el('dl', {class: 'tiles'},
      figureTile('Speed-up', showRatio(speedUp(result)), 'over the default'),
      figureTile('Default', showTime(result.default_time_us), settings(search.default)),
      figureTile('Winner', showTime(winner.time_us), settings(winner)),
      rewritten && figureTile('Rewritten winner', showTime(rewritten.time_us), settings(rewritten),
          `${showRatio(speedUp(result.rewritten))} over the default; ` +
              (result.rewritten.wins ? 'served with rewrite=1' : 'no better than your source')));
}

class KernelView {
  /** What the address asks for: perhaps a device, perhaps a size. */
  place = {};
  #offset = 0;
  #head = el('div');
  #results = el('div');
  #summary = el('div');
  #search = el('div');
  #usage = el('div');
  #source = el('div');
  #history;
  #searchView = null;
  #drawn = null;

  constructor(app, name) {
    this.app = app;
    this.name = name;
    this.#history = new HistoryPanel(app);
    this.node = el('div', {class: 'stack'}, this.#head, this.#results, this.#summary, this.#search,
        this.#usage, this.#history.node, this.#source);
    fill(this.#head, this.#title());
  }

  refresh = latestOnly(() => this.#load(), ({kernel, subject, head, search}) => {
    const {token} = this.app.source;
    fillIfChanged(this.#head, [kernel.description, kernel.devices, this.app.devices, token],
        () => [this.#title(), kernel.description && muted(kernel.description),
          kernel.unrewritten && muted(`Not rewritten: ${kernel.unrewritten}.`),
            this.#untuned(kernel)]);
    fillIfChanged(this.#results,
        [kernel.total, kernel.results.map(({result}) => result), subject, head?.stale],
        () => kernel.total > 1 && this.#list(kernel, subject));
    fillIfChanged(this.#summary, [head, token, this.app.devices],
        () => head && this.#describe(subject, head));
    fillIfChanged(this.#usage, head?.answer ?? null,
        () => head?.answer && usageCard(this.app, head));
    if (search || !head) {
      this.#searchView = search && new SearchView(this.app, kernel, search);
      this.#drawn = head && this.#pictureKey(subject, head);
      fill(this.#search, this.#searchView?.node);
    }
    this.#searchView?.refresh();
    fillIfChanged(this.#source, [kernel.version, token],
        () => this.app.source.live && sourceCard(this.app, this.name));
    return this.#history.show(subject);
  });

  /** What the pictures depend on. While it stays the same, so do the user's choices in them. */
  #pictureKey(subject, {job, result}) {
    return JSON.stringify([subject, job, result.finalists, result.rewritten]);
  }

  async #load() {
    const {source} = this.app;
    const {place} = this;
    const kernel = await source.kernel(this.name, {offset: this.#offset, limit: RESULTS_PER_PAGE});
    const chosen =
        place.device && place.size ? place : await this.#firstOn(place.device) || kernel.results[0];
    if (!chosen) return {kernel};
    // Turning the list's page must not change the choice.
    const subject = {kernel: this.name, device: chosen.device, size: chosen.size};
    Object.assign(place, subject);
    const head = await source.searchHead(subject);
    const current = this.#pictureKey(subject, head) === this.#drawn;
    return {kernel, subject, head, search: current ? null : await source.search(subject)};
  }

  async #firstOn(device) {
    return device && (await this.app.source.kernel(this.name, {device, limit: 1})).results[0];
  }

  #title() {
    return [el('a', {href: '#', class: 'back', 'data-key': 'back'}, '← All kernels'),
        el('h1', {}, this.name)];
  }

  #untuned(kernel) {
    const lacking = this.app.devices.filter(
        ({id, present}) => present && !kernel.devices.some(({device}) => device === id));
    if (lacking.length === 0 || !this.app.source.live) {
      return kernel.total === 0 && muted('It has no results.');
    }
    return lacking.map(({id}) => el('p', {class: 'controls'},
        `It has no result on ${this.app.deviceName(id)} yet.`,
        tuneAction(this.app, 'Tune', {kernel: this.name, device: id})));
  }

  #list(kernel, subject) {
    const link = ({device, size}) =>
        el('a', {href: kernelLink(this.name, device, size), 'data-key': `${device} ${size}`}, size);
    const go = (offset) => {
      this.#offset = offset;
      return this.refresh();
    };
    return card('Results', null,
        table([
          ['Size', link, 'title'],
          ['Device', ({device}) => this.app.deviceName(device), 'long'],
          ['Winner', ({result}) => el('code', {}, showWinner(result)), 'long'],
          ['Time', ({result}) => result.finalists[0] && showTime(result.finalists[0].time_us),
              'number'],
          ['Speed-up', ({result}) => showRatio(speedUp(result)), 'number'],
          ['State', resultBadges],
        ], kernel.results, (row) => row.device === subject.device && row.size === subject.size),
        offsetPager(this.#offset, RESULTS_PER_PAGE, kernel.total, go));
  }

  #describe(subject, head) {
    const {app} = this;
    const {result} = head;
    const pin = async () => {
      await app.source.call(result.pinned ? 'DELETE' : 'PUT', 'results/pin', subject);
      return result.pinned ? 'Retunes may replace the winner again.' :
          'The winner stays through retunes.';
    };
    const controls = [
      app.devices.some(({id, present}) => present && id === subject.device) &&
          tuneAction(app, 'Retune',
              {kernel: this.name, device: subject.device, sizes: [subject.size]}),
      result.finalists.length > 0 && action(app, result.pinned ? 'Unpin' : 'Pin', pin, 'pin'),
    ];
    return card(`${subject.size} on ${app.deviceName(subject.device)}`, controls,
        el('p', {}, resultBadges(head), el('span', {class: 'muted'}, 'Measured ', when(result.at),
            ` under driver ${result.driver}`, head.stale && ', which has since changed')),
        result.warning && el('p', {class: 'callout'}, result.warning), resultTiles(head));
  }
}
