import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { readText } from '../../../src/formats/text.ts';
import { limits } from '../../../src/limits.ts';
import { scratchDir } from '../../support/scratch.ts';

const text = 'a: café 😀\nb: 2\n';
const saved = (content) => join(scratchDir('text', { f: content }), 'f');
const utf16 = (content) => Buffer.from(content, 'utf16le');

it.each([
  ['a BOM', `\ufeff${text}`],
  ['CRLF', text.replaceAll('\n', '\r\n')],
  ['CR', text.replaceAll('\n', '\r')],
  ['a BOM from a joined file', text.replace('b', '\ufeffb')],
  ['UTF-16LE and a BOM', utf16(`\ufeff${text}`)],
  ['UTF-16BE and a BOM', utf16(`\ufeff${text}`).swap16()],
  ['UTF-16LE', utf16(text)],
  ['UTF-16BE', utf16(text).swap16()],
])('reads a file with %s', (_, content) => {
  expect(readText(saved(content), 'f')).toBe(text);
});

it.each([Buffer.from('a: 1\nb: café\n', 'latin1'), 'first: 1\nsecond: \0\n', utf16('a\nbc').subarray(0, 7)])(
  'names the line that is not text (%#)',
  (content) => expect(() => readText(saved(content), 'f')).toThrow(/^f, line 2: .*Save the file as UTF-8/),
);

it('refuses a directory, a missing file and one past the limit', () => {
  const large = saved('');
  truncateSync(large, limits.inputFileBytes + 1);
  expect(() => readText(large, 'f')).toThrow(/f is larger than the limit/);
  expect(() => readText(scratchDir(), 'f')).toThrow(/f is not a file/);
  expect(() => readText(`${large}.absent`, 'f')).toThrow(/f cannot be read/);
});
