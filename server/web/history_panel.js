// Every change of one result's winner, with the way back to each.

class HistoryPanel {
  node = el('div');
  #subject = null;
  #cursor = null;

  constructor(app) {
    this.app = app;
  }

  show(subject) {
    if (JSON.stringify(subject) !== JSON.stringify(this.#subject)) this.#cursor = new Cursor(6);
    this.#subject = subject;
    return this.#refresh();
  }

  #refresh = latestOnly(
      () => this.#subject && this.app.source.history(this.#subject, this.#cursor.query()),
      (entries) => fillIfChanged(this.node, [entries, this.app.source.token],
          () => entries && this.#list(entries)));

  #list(entries) {
    const {app} = this;
    const subject = this.#subject;
    const newest = this.#cursor.query().before === undefined && entries[0];
    const rollBack = (entry) => entry !== newest && entry.result.verdict === 'verified' &&
        action(app, 'Roll back', async () => {
          await app.source.call('POST', 'results/rollback', {...subject, to: entry.id});
          return `${showWinner(entry.result)} is the winner again, and is pinned.`;
        }, `entry ${entry.id}`);
    return card('History', null,
        table([
          ['When', ({at}) => when(at), 'title'],
          ['Cause', ({cause}) => showOutcome(cause)],
          ['Winner', ({result}) => el('code', {}, showWinner(result)), 'long'],
          ['Time', ({result}) => result.finalists[0] && showTime(result.finalists[0].time_us),
              'number'],
          ['Speed-up', ({result}) => showRatio(speedUp(result)), 'number'],
          ['Driver', ({result}) => result.driver],
          ['', rollBack, 'number'],
        ], entries.slice(0, this.#cursor.size)),
        this.#cursor.pager(entries, this.#refresh));
  }
}
