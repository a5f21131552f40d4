export const whole = (value: number, unit = '') => `${Math.round(value).toLocaleString('en-US')} ${unit}`.trim();

/** Prints a Markdown section, laid out as Prettier would. The first column is text, the others are figures. */
export function printTable(title: string, header: string[], rows: string[][]): void {
  const widths = header.map((name, column) => Math.max(name.length, ...rows.map((row) => row[column]!.length)));
  const line = (cells: string[]) =>
    `| ${cells.map((cell, column) => (column ? cell.padStart(widths[column]!) : cell.padEnd(widths[0]!))).join(' | ')} |`;
  const rule = widths.map((width, column) => '-'.repeat(width - 1) + (column ? ':' : '-'));
  console.log([`### ${title}`, '', ...[header, rule, ...rows].map(line), ''].join('\n'));
}
