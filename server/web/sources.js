// Where the data comes from: the daemon, or the report that holds this page. Both answer the same
// questions, and only the daemon has jobs, logs, source text and actions.

function queryOf(members) {
  return new URLSearchParams(Object.entries(members).filter(([, value]) => value != null));
}

class Daemon {
  live = true;
  /** Kept only here, so a reload forgets it. */
  token = '';

  async call(method, path, query = {}, {body, token = this.token} = {}) {
    const reply = await fetch(`${path}?${queryOf(query)}`, {
      method,
      body: JSON.stringify(body),
      headers: token ? {Authorization: `Bearer ${token}`} : {},
      cache: 'no-store',
    }).catch(() => {
      throw new Error('The daemon does not answer.');
    });
    const json = await reply.json();
    if (!reply.ok) throw new Error(json.detail);
    return json;
  }

  get(path, query) {
    return this.call('GET', path, query);
  }

  /** A header cannot carry every character. */
  async accepts(token) {
    return /^[!-~]{1,512}$/.test(token) &&
        (await this.call('GET', 'overview', {limit: 0}, {token})).has_token;
  }

  devices() {
    return this.get('devices');
  }

  overview(query) {
    return this.get('overview', query);
  }

  kernel(name, page) {
    return this.get(`overview/${encodeURIComponent(name)}`, page);
  }

  /** `subject` is {kernel, device, size}. The head alone says whether anything has changed. */
  searchHead(subject) {
    return this.get('results/search', {...subject, limit: 0});
  }

  /** With all its trials, but not their logs, which can be long and are fetched one by one. */
  async search(subject) {
    const limit = 1000;
    const page = (offset) => this.get('results/search', {...subject, offset, limit, detail: 0});
    const whole = await page(0);
    for (let offset = limit; whole.trials.length === offset; offset += limit) {
      const next = await page(offset);
      if (next.job !== whole.job) return this.search(subject);
      whole.trials.push(...next.trials);
    }
    return whole;
  }

  history(subject, page) {
    return this.get('results/history', {...subject, ...page});
  }
}

class Report {
  live = false;
  token = '';

  constructor(data) {
    this.data = data;
  }

  devices() {
    return this.data.devices;
  }

  overview({filter, offset, limit}) {
    const kernels =
        this.data.kernels.filter(({name}) => name.toLowerCase().includes(filter.toLowerCase()));
    return {total: kernels.length, kernels: kernels.slice(offset, offset + limit)};
  }

  kernel(name, {device, offset = 0, limit = Infinity} = {}) {
    const kernel = this.data.kernels.find((known) => known.name === name);
    if (!kernel) throw new Error(`This report has no kernel ${name}.`);
    const results = kernel.results.filter((result) => !device || result.device === device);
    return {...kernel, results: results.slice(offset, offset + limit)};
  }

  searchHead(subject) {
    return {...this.search(subject), trials: []};
  }

  search({kernel, device, size}) {
    const found = this.kernel(kernel, {device}).results.find((result) => result.size === size);
    if (!found) throw new Error(`This report has no result at ${size} on ${device}.`);
    return found;
  }

  history(subject, {before = Infinity, limit}) {
    return this.search(subject).history.filter(({id}) => id < before).slice(0, limit);
  }
}
