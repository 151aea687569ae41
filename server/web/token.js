// Taking the token, and the buttons that need it.

function tokenForm(app) {
  const node = document.getElementById('token');
  const use = (token) => {
    app.source.token = token;
    notify('');
    draw();
    return app.refresh();
  };
  const input = el('input', {
    type: 'password', placeholder: 'Token', 'aria-label': 'Token', autocomplete: 'off',
    required: true,
    title: 'The contents of the file "token" in the daemon\'s state folder', 'data-key': 'token',
  });
  const unlock = async () => {
    const token = input.value.trim();
    input.value = '';
    if (await app.source.accepts(token)) return use(token);
    throw new Error('That is not the token. Copy the file "token" in the daemon\'s state folder.');
  };
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(unlock);
  };
  function draw() {
    fill(node, app.source.token ?
        button('Lock', () => use(''), {'data-key': 'token', title: 'Forget the token'}) :
        el('form', {onsubmit}, input, el('button', {'data-key': 'token'}, 'Unlock')));
  }
  draw();
}

/** `change` calls the daemon, and returns what to tell the user. A report has no such buttons. */
function action(app, label, change, key = label) {
  if (!app.source.live) return null;
  const locked = !app.source.token;
  let busy = false;
  return button(label, async () => {
    if (busy) return;
    busy = true;
    try {
      notify(await change());
    } finally {
      busy = false;
    }
    await app.refresh();
  }, {disabled: locked, title: locked && 'This needs the token', 'data-key': key});
}

function tuneAction(app, label, body) {
  return action(app, label, async () => {
    const job = await app.source.call('POST', 'jobs', {}, {body});
    return `Tuning ${job.kernel} is job ${job.id}.`;
  });
}
