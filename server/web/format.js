// Numbers and configurations as text.

function threeDigits(value) {
  return String(Number(value.toPrecision(3)));
}

function showTime(us) {
  if (us < 999.5) return `${threeDigits(us)} µs`;
  return us < 999500 ? `${threeDigits(us / 1e3)} ms` : `${threeDigits(us / 1e6)} s`;
}

function showRatio(ratio) {
  return Number.isFinite(ratio) ? `${ratio.toFixed(ratio < 10 ? 2 : 1)}×` : '–';
}

function showCount(count) {
  return count.toLocaleString('en');
}

function plural(count, noun) {
  return `${showCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

function showSize(size) {
  return Object.entries(size).map(([name, value]) => `${name}:${value}`).join(',');
}

function showOutcome(outcome) {
  return outcome.replace('_', ' ');
}

function showOutcomes(counts) {
  return Object.entries(counts).filter(([, count]) => count > 0)
      .map(([outcome, count]) => `${showCount(count)} ${showOutcome(outcome)}`).join(', ');
}

function showRewrite(rewrite) {
  return rewrite.work_per_item.join('×') + (rewrite.contiguous ? ' contiguous' : '');
}

/** Different configurations of a kernel never get the same text, so it also identifies them. */
function showConfig(config) {
  const parts = Object.entries(config.params).map(([name, value]) => `${name}=${value}`);
  if (config.local) parts.push(`local=${config.local.join('×')}`);
  if (config.rewrite) parts.push(`rewritten ${showRewrite(config.rewrite)}`);
  return parts.join(' ') || 'as written';
}

function showWinner(result) {
  return result.finalists.length > 0 ? showConfig(result.finalists[0]) : 'none';
}

/** Of a result, or of its `rewritten` part. */
function speedUp(result) {
  return result.default_time_us / result.finalists[0]?.time_us;
}

function kernelLink(kernel, device, size) {
  return `#${queryOf({kernel, device, size})}`;
}
