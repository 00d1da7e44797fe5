type Cell = string | number;

/** Three significant digits at least, and no decimals beyond them. */
export function figure(value: number): string {
  const maximumFractionDigits = Math.abs(value) >= 100 ? 0 : Math.abs(value) >= 10 ? 1 : 2;
  return value.toLocaleString('en-US', { maximumFractionDigits });
}

/** Prints a Markdown table whose first column names the rows. */
export function table(header: readonly string[], rows: readonly (readonly Cell[])[]): void {
  const rule = header.map((_, column) => (column === 0 ? '---' : '--:'));
  for (const cells of [header, rule, ...rows]) {
    const texts = cells.map((cell) => (typeof cell === 'number' ? figure(cell) : cell));
    console.log(`| ${texts.join(' | ')} |`);
  }
  console.log();
}

/** Prints a figure beside its target. A miss is a finding, so it does not fail the run. */
export function target(name: string, value: number, bound: { most: number } | { least: number }) {
  const [wording, limit, met] =
    'most' in bound
      ? ['at most', bound.most, value <= bound.most]
      : ['at least', bound.least, value >= bound.least];
  console.log(`- ${name}: ${figure(value)} (${wording} ${limit}: ${met ? 'met' : 'MISSED'})`);
}
