// What to copy in order to use a result, and the kernel's source.

function shellWord(text) {
  return /^[\w.:,=/-]+$/.test(text) ? text : `'${text.replaceAll('\'', '\'\\\'\'')}'`;
}

/** In plain ASCII. An octal escape ends after three digits, and "?" could start a trigraph. */
function cString(text) {
  const show = (byte) => {
    const c = String.fromCharCode(byte);
    return /[ -~]/.test(c) && !'"\\?'.includes(c) ? c : `\\${byte.toString(8).padStart(3, '0')}`;
  };
  return `"${Array.from(new TextEncoder().encode(text), show).join('')}"`;
}

function librarySnippet({kernel, size, launches}) {
  const own = launches[0].global.map((_, d) => `own_global[${d}]`);
  return `#include <ndtune.h>

/* source, own_options and own_global are what you build and launch without ndtune. */
const ndtune_query query = {.device = device, .kernel = ${cString(kernel)},
                            .size = {${Object.values(size).join(', ')}},
                            .global = {${own.join(', ')}}};
const ndtune_launch launch = ndtune_lookup_once(&query, source, own_options);
clBuildProgram(program, 1, &device, launch.options, NULL, NULL);
/* For each stage, once its kernel is made and its arguments are set: */
const ndtune_stage* stage = &launch.stages[0];
clEnqueueNDRangeKernel(queue, kernel, stage->dimensions, NULL, stage->global,
                       ndtune_local(stage), 0, NULL, NULL);`;
}

function fixedSnippet(answer) {
  const sizes = (extent) => extent ? `(const size_t[]){${extent.join(', ')}}` : 'NULL';
  const notes = (members, what) => Object.entries(members ?? {})
      .map(([name, value]) => `// The argument ${cString(name)} ${what(value)}.`);
  return [
    `// Only for ${showSize(answer.size)} on this device.`,
    `clBuildProgram(program, 1, &device, ${cString(answer.options)}, NULL, NULL);`,
    ...notes(answer.counts, (count) => `has ${plural(count, 'element')}`),
    ...notes(answer.values, (value) => `is ${value}`),
    ...answer.launches.map(({entry, global, local}) =>
        `clEnqueueNDRangeKernel(queue, ${entry}_kernel, ${global.length}, NULL,\n` +
        `                       ${sizes(global)}, ${sizes(local)}, 0, NULL, NULL);`),
  ].join('\n');
}

function snippetsFor({answer, result, device, size}, daemonUrl) {
  const query =
      queryOf({kernel: answer.kernel, device, size, rewrite: result.rewritten?.wins ? 1 : null});
  const url = new URL(`tune?${String(query).replaceAll('%3A', ':').replaceAll('%2C', ',')}`,
      daemonUrl);
  return [
    ['C, with these values', fixedSnippet(answer)],
    ['C, with the client library', librarySnippet(answer)],
    ['curl', `curl ${shellWord(url.href)}`],
    ['Command', ['ndtune', 'get', answer.kernel, '--device', device, '--size', size,
        '--json'].map(shellWord).join(' ')],
  ];
}

function usageCard(app, search) {
  const snippets = snippetsFor(search, app.source.live ? location.href : 'http://localhost:7878');
  const code = verbatim(snippets[0][1]);
  // The newer clipboard interface is missing from a page that comes over plain HTTP from afar.
  const copy = () => {
    getSelection().selectAllChildren(code);
    notify(document.execCommand('copy') ? 'Copied.' :
        'The snippet is selected; copy it with the keyboard.');
  };
  return card('Use this result',
      [chooser('Form', snippets.map(([name]) => name), 0, (i) => fill(code, snippets[i][1])),
          button('Copy', copy)],
      code);
}

function sourceCard(app, name) {
  const body = el('div');
  const load = async () => {
    const kernel = await app.source.get(`kernels/${encodeURIComponent(name)}`);
    fill(body, verbatim(JSON.stringify(kernel.manifest, null, 2)),
        kernel.source === undefined ? muted('The source needs the token.') :
            verbatim(kernel.source));
  };
  return el('details', {class: 'card', ontoggle: (event) => event.target.open && attempt(load)},
      el('summary', {}, 'Manifest and source'), body);
}
