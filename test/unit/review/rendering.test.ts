import fc from 'fast-check';
import MarkdownIt from 'markdown-it';
import { expect, test } from 'vitest';
import { headline } from '../../../src/review/headline.ts';
import { toMarkdown } from '../../../src/review/markdown.ts';
import { emptySummary, type Summary } from '../../../src/review/summary.ts';
import { toTerminal } from '../../../src/review/terminal.ts';
import { chainPlan, resourceChange, summaryOf } from './plans.ts';

const heading = { envName: 'prod', kind: 'plan' } as const;
const many = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const resources = (length: number, action: string) =>
  many(length, (index) => ({ address: `a.${action}[${index}]`, action, because: [`Cause ${index}.`] }));

/** A summary with `text` in every place that a plan can fill, `length` times. */
const filled = (text: string, length = 1, dangerous = length): Summary => ({
  ...emptySummary(
    true,
    many(length, () => text),
  ),
  resources: [
    ...many(length, () => ({ address: text, action: 'create', because: [text] })),
    ...many(dangerous, () => ({ address: text, action: `x${text}`, because: [text, text] })),
  ],
  deferred_reads: many(length, () => ({ address: text, because: [text] })),
  outputs: many(length, () => ({ name: text, action: 'update', known: true, value: { [text]: text } })),
  drift: many(length, () => ({ address: text, action: 'update' })),
});

const hostile = fc.string({
  maxLength: 12,
  unit: fc.constantFrom(
    ...['`', '```', '\\', '\n', '\r', '\n\n', ' ', '\t', '|', '*', '#', '\u2028', '\x1b[2J', '\u202e', '😀', '&lt;'],
    ...['<img src=x>', '<!--', '[a](b)', '@team', 'https://example.com', '\n---\n'],
  ),
});

test('no text from a plan becomes markup, or stands outside a code span', () => {
  const parser = new MarkdownIt({ html: true, linkify: true });
  const outsideCode = (text: string) =>
    parser.render(toMarkdown(filled(text), { ...heading, envName: text })).replace(/<code>[^<]*<\/code>/g, '<code/>');
  const harmless = outsideCode('plain');
  fc.assert(
    fc.property(hostile, (text) => void expect(outsideCode(text)).toBe(harmless)),
    { seed: 3, numRuns: 300 },
  );
});

test('no text from a plan adds a line to the log or steers the terminal', () => {
  const property = fc.property(hostile, (text) => {
    const lines = toTerminal(filled(text), { ...heading, envName: text });
    expect(lines.map((line) => line.text).join('')).not.toMatch(/[\p{Cc}\u2028\u202e]/u);
  });
  fc.assert(property, { seed: 3 });
});

test('both renderings are bounded, whatever the plan', () => {
  const property = fc.property(hostile, fc.nat(300), fc.nat(400), fc.nat(60), (text, times, length, dangerous) => {
    const summary = filled(text.repeat(times), length, dangerous);
    const long = { ...heading, envName: text.repeat(times) };
    expect(toMarkdown(summary, long).length).toBeLessThan(60_000);
    expect(toTerminal(summary, long).length).toBeLessThan(100);
  });
  fc.assert(property, { seed: 3, numRuns: 60 });
  const worst = '\x00'.repeat(5000);
  expect(toMarkdown(filled('x', 20_000, 500), { ...heading, envName: worst }).length).toBeLessThan(60_000);
});

test('harmless changes are cut first, and counted', () => {
  const summary = {
    ...emptySummary(true, ['Careful.']),
    resources: [...resources(5000, 'create'), ...resources(300, 'delete')],
  };
  const [top, markdown] = toMarkdown(summary, heading).split('<details>');
  expect(markdown.match(/\*\*delete\*\*.*\n {2}- `Cause/g)).toHaveLength(300);
  expect(markdown.lastIndexOf('**delete**')).toBeLessThan(markdown.indexOf('**create**'));
  expect(top).toContain('Careful.');
  expect(markdown).toContain(`Left out: ${5000 - markdown.match(/\*\*create\*\*/g)!.length} items`);
});

test('where dangerous changes do not all fit, they have all the room', () => {
  const summary = { ...emptySummary(true, []), resources: [...resources(1, 'create'), ...resources(5000, 'delete')] };
  const [, markdown] = toMarkdown(summary, heading).split('<details>');
  const shown = markdown.match(/\*\*delete\*\*/g)!.length;
  expect(markdown).toContain(`Left out: ${5001 - shown} items`);
  expect(markdown).not.toContain('**create**');
});

test('the log names the deferred read behind hundreds of replacements', () => {
  const lines = toTerminal(summaryOf(chainPlan(500)), heading).map(({ text }) => text);
  expect(lines[1]).toBe('data.local_file.settings is read only at apply time — replaces 500');
  expect(lines.length).toBeLessThan(12);
});

test('an unknown action is shown first, as dangerous', () => {
  const summary = summaryOf({
    resource_changes: [
      resourceChange('a.new', ['create']),
      resourceChange('a.old', ['delete']),
      resourceChange('a.odd', ['shred']),
    ],
    action_invocations: [{ address: 'action.a.restart' }],
  });
  expect(toTerminal(summary, heading)).toEqual([
    { text: 'Plan for prod: 1 unknown action, 1 to destroy, 1 to add, 1 action to invoke; 1 warning', colour: 'bold' },
    { text: expect.stringContaining('affects 1, destroys 1, creates 1'), colour: 'bold' },
    { text: '  unknown action (shred) a.odd', colour: 'red' },
    { text: '  delete  a.old', colour: 'red' },
    { text: '  create  a.new', colour: 'green' },
    { text: 'Warnings', colour: 'bold' },
    { text: expect.stringContaining('invokes action.a.restart'), colour: 'yellow' },
  ]);
  expect(toMarkdown(summary, heading)).toContain('\n\n- **unknown action** `shred` `a.odd`');
});

test('an empty summary says whether anything changed', () => {
  expect(toMarkdown(emptySummary(false, []), heading)).toBe('## Plan for `prod`\n\n**No changes**\n');
  expect(headline(emptySummary(true, ['Careful.']))).toBe('Changed, with no details recorded; 1 warning');
});
