// Starts the page, follows its address and polls the daemon. All the scripts share one scope.

const POLL_MS = 1500;
const POLLS_PER_REFRESH = 10;

class App {
  devices = [];
  #view = null;
  #jobs = null;

  constructor(source) {
    this.source = source;
  }

  deviceName(id) {
    const name = this.devices.find((device) => device.id === id)?.name;
    return this.devices.filter((device) => device.name === name).length === 1 ? name : id;
  }

  async start() {
    if (this.source.live) {
      tokenForm(this);
      this.#jobs = new JobsPanel(this);
      fill(document.getElementById('jobs'), this.#jobs.node);
    } else {
      fill(document.getElementById('activity'), 'Report of ', when(this.source.data.at));
      const {kernels} = this.source.data;
      if (kernels.length === 1 && !location.hash) location.replace(kernelLink(kernels[0].name));
    }
    addEventListener('hashchange', () => {
      notify('');
      attempt(() => this.#navigate());
    });
    await attempt(() => this.#navigate());
    if (this.source.live) this.#poll();
  }

  async refresh() {
    this.devices = await this.source.devices();
    await Promise.all([this.#view.refresh(), this.#jobs?.refresh()]);
  }

  #navigate() {
    const place = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    const name = place.kernel || '';
    if (this.#view?.name !== name) {
      this.#view = name ? new KernelView(this, name) : new OverviewView(this);
      document.title = name ? `${name} · ndtune` : 'ndtune';
      fill(document.getElementById('view'), this.#view.node);
      scrollTo(0, 0);
    }
    this.#view.place = place;
    return this.refresh();
  }

  /** Jobs are cheap to ask for. The rest is asked for when they move on, and now and then. */
  async #poll() {
    for (let polls = 1, failed = false; ; ++polls) {
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
      if (document.hidden) continue;
      try {
        const before = this.#jobs.progress;
        await this.#jobs.refresh();
        if (failed || this.#jobs.progress !== before || polls % POLLS_PER_REFRESH === 0) {
          await this.refresh();
        }
        failed = false;
      } catch (error) {
        failed = true;
        fill(document.getElementById('activity'), badge(error.message, 'bad'));
      }
    }
  }
}

addEventListener('DOMContentLoaded', () => {
  const data = JSON.parse(document.getElementById('data').textContent);
  new App(data ? new Report(data) : new Daemon()).start();
});
