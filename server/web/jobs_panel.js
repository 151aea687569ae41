// Jobs: those that are running, live, and then a page of the others.

const JOB_STATES = ['all', 'queued', 'running', 'done', 'failed', 'cancelled'];

function jobProgress(job) {
  const run = job.runs?.at(-1);
  if (job.state !== 'running' || !run) {
    return job.message ||
        (job.spent > 0 && `${plural(job.sizes_done, 'size')} in ${showTime(job.spent * 1e6)}`);
  }
  return [
    el('progress', {max: job.budget, value: job.spent, 'aria-label': 'Budget spent'}),
    [`${job.phase} at ${showSize(run.size)}`, showOutcomes(run.trials),
      run.fastest && `best ${showTime(run.fastest.time_us)}`].filter(Boolean).join(' · '),
  ];
}

class JobsPanel {
  /** Changes whenever a job starts, finishes a size or ends. */
  progress = '';
  #state = 0;
  #cursor = new Cursor(6);
  #list = el('div');
  #failures = el('div');

  constructor(app) {
    this.app = app;
    const choose = (state) => {
      this.#state = state;
      this.#cursor = new Cursor(this.#cursor.size);
      return this.refresh();
    };
    this.node = card('Jobs', chooser('State', JOB_STATES, 0, choose), this.#list, this.#failures);
  }

  refresh = latestOnly(() => this.#load(), ({running, page}) => {
    const {token} = this.app.source;
    this.progress =
        JSON.stringify([...running, ...page].map((job) => [job.id, job.state, job.sizes_done]));
    fill(document.getElementById('activity'), running.length > 0 &&
        el('span', {class: 'busy'}, `Tuning ${running.map((job) => job.kernel).join(', ')}`));
    if (!token) fill(this.#failures);
    fillIfChanged(this.#list, [running, page, token, this.app.devices], () => {
      const others =
          page.slice(0, this.#cursor.size).filter(({id}) => !running.some((job) => job.id === id));
      const jobs = ['all', 'running'].includes(JOB_STATES[this.#state]) ? [...running, ...others] :
          others;
      return [jobs.length > 0 ? this.#table(jobs) : muted('There are none.'),
        this.#cursor.pager(page, this.refresh)];
    });
  });

  async #load() {
    const {source} = this.app;
    const state = this.#state > 0 ? JOB_STATES[this.#state] : null;
    const [running, page] = await Promise.all([
      source.get('jobs', {state: 'running'}),
      source.get('jobs', {state, ...this.#cursor.query()}),
    ]);
    return {running: await Promise.all(running.map(({id}) => source.get(`jobs/${id}`))), page};
  }

  #table(jobs) {
    const tones = {running: 'info', done: 'good', failed: 'bad'};
    return table([
      ['Job', (job) => [el('span', {class: 'muted'}, `${job.id}\u00a0`),
        el('a', {href: kernelLink(job.kernel, job.device), 'data-key': `job ${job.id}`},
            job.kernel)], 'title'],
      ['Device', (job) => this.app.deviceName(job.device), 'long'],
      ['Reason', (job) => job.reason],
      ['State', (job) => badge(job.state, tones[job.state])],
      ['Progress', jobProgress, 'long prose'],
      ['Queued', (job) => when(job.created_at)],
      ['', (job) => this.#control(job), 'number'],
    ], jobs);
  }

  #control(job) {
    const {app} = this;
    if (!job.finished_at) {
      return action(app, 'Cancel', async () => {
        const {state} = await app.source.call('DELETE', `jobs/${job.id}`);
        return `Job ${job.id} is ${state}.`;
      }, `cancel ${job.id}`);
    }
    return job.state === 'failed' && app.source.token &&
        button('Logs', () => this.#explain(job), {'data-key': `logs ${job.id}`});
  }

  /** A job that fails may leave no result, and so no page that shows its trials. */
  async #explain({id}) {
    const {runs} = await this.app.source.get(`jobs/${id}`);
    const logs = runs.flatMap(({size, failures}) => failures.map((trial) => [
      el('h3', {}, `Job ${id} at ${showSize(size)}, ${showConfig(trial)}: `,
          showOutcome(trial.outcome)),
      verbatim(trial.detail),
    ]));
    fill(this.#failures, el('div', {class: 'detail'}, logs.length > 0 ? logs :
        muted(`No trial of job ${id} failed.`)));
  }
}
