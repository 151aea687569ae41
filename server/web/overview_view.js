// The front page: devices, and a page of kernels with their speed-up and staleness.

const KERNELS_PER_PAGE = 20;

function deviceCard(device) {
  const cards = device.instances?.length;
  return el('li', {class: 'card device'},
      el('div', {class: 'heading'}, el('h3', {}, device.name),
          el('span', {}, badge(device.type.toUpperCase()), cards > 1 && badge(`${cards} cards`),
              !device.present && badge('absent', 'warn'))),
      muted(`${device.platform} · driver ${device.driver} · `,
          plural(device.compute_units, 'compute unit')),
      el('code', {class: 'muted'}, device.id));
}

/** The bar is logarithmic, and full at 16 times. */
function speedUpCell(summary) {
  const {least_speed_up: least, most_speed_up: most, rewritten_speed_up: rewritten} = summary;
  if (most == null) return '–';
  const bar = (ratio, kind) => svg('rect', {
    class: kind, height: 8, rx: 2, width: Math.max(2, 64 * Math.min(1, Math.log2(ratio) / 4)),
  });
  const range = [...new Set([showRatio(least), showRatio(most)])].join(' to ');
  return [
    svg('svg', {class: 'bar', width: 64, height: 8, 'aria-hidden': 'true'}, bar(16, 'track'),
        bar(most, 'most'), bar(least, 'least')),
    el('strong', {}, range),
    rewritten != null && el('span', {class: 'muted'}, ` · ${showRatio(rewritten)} rewritten`),
  ];
}

function summaryBadges(summary) {
  if (!summary.results) return badge(summary.hidden ? 'needs the token' : 'not tuned');
  const some = (kind, tone) => summary[kind] > 0 &&
      badge(summary[kind] === summary.results ? kind : `${showCount(summary[kind])} ${kind}`, tone);
  return [
    summary.stale + summary.broken + summary.unverified === 0 && badge('current', 'good'),
    some('stale', 'warn'), some('broken', 'bad'), some('unverified', 'warn'), some('pinned'),
  ];
}

class OverviewView {
  name = '';
  #query = {filter: '', offset: 0, limit: KERNELS_PER_PAGE};
  #devices = el('ul', {class: 'devices'});
  #kernels = el('div');

  constructor(app) {
    this.app = app;
    const oninput =
        (event) => attempt(() => this.#go({filter: event.target.value.trim(), offset: 0}));
    const filter = el('input', {
      type: 'search', placeholder: 'Filter by name', 'aria-label': 'Filter by name', maxlength: 128,
      oninput,
    });
    this.node = el('div', {class: 'stack'},
        el('section', {'aria-label': 'Devices'}, el('h1', {class: 'unseen'}, 'Overview'),
            el('h2', {}, 'Devices'), this.#devices),
        card('Kernels', filter, this.#kernels));
  }

  refresh = latestOnly(() => this.app.source.overview(this.#query), (page) => {
    const {devices} = this.app;
    fillIfChanged(this.#devices, devices, () => devices.length > 0 ? devices.map(deviceCard) :
        el('li', {class: 'muted'}, this.app.source.live ? 'There is no OpenCL device.' :
            'None has results.'));
    fillIfChanged(this.#kernels, [page, devices, this.#query], () => this.#list(page));
  });

  #go(change) {
    Object.assign(this.#query, change);
    return this.refresh();
  }

  #list({total, kernels}) {
    if (total === 0) {
      return muted(this.#query.filter ? 'No kernel has such a name.' :
          ['There are no kernels yet. Register one with ', el('code', {}, 'ndtune tune MANIFEST'),
              '.']);
    }
    const rows = kernels.flatMap(({name, devices}) => devices.length === 0 ? [{name}] :
        devices.map((summary) => ({name, hidden: !summary.device, ...summary})));
    return [
      table([
        ['Kernel', ({name, device}) =>
            el('a', {href: kernelLink(name, device), 'data-key': `${name} ${device}`}, name),
                'title'],
        ['Device', (row) => row.device && this.app.deviceName(row.device), 'long'],
        ['Sizes', (row) => row.results && showCount(row.results), 'number'],
        ['Speed-up', (row) => (row.results || row.hidden) && speedUpCell(row), 'long'],
        ['State', summaryBadges],
        ['Oldest result', (row) => row.results && when(row.oldest_at)],
      ], rows),
      offsetPager(this.#query.offset, KERNELS_PER_PAGE, total, (offset) => this.#go({offset})),
    ];
  }
}
