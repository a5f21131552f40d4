import { isUtf8 } from 'node:buffer';
import { readFileSync, statSync } from 'node:fs';
import { devNull } from 'node:os';
import { Failure } from '../failure.ts';
import { limits, tooLarge } from '../limits.ts';

/** A fault in a file that a user wrote. It never quotes the content, which may be secret. */
export class FileFailure extends Failure {
  constructor(
    label: string,
    readonly line: number,
    readonly problem: string,
  ) {
    super(`${label}, line ${line}: ${problem}`);
  }
}

/** A text file however it was saved, with `\n` line ends. `label` is like `var_files: repo/a.yml`. */
export function readText(path: string, label: string): string {
  // Joining files leaves byte-order marks at the starts of lines, and DOS tools end a file with Ctrl-Z.
  const decoded = decode(readBytes(path, label), label)
    .replace(/\r\n?/g, '\n')
    .replace(/^\ufeff+/gm, '');
  const text = decoded.endsWith('\x1a') ? decoded.slice(0, -1) : decoded;
  if (text.includes('\0')) throw notText(label, text.slice(0, text.indexOf('\0')));
  return text;
}

function readBytes(path: string, label: string): Buffer {
  try {
    const stats = statSync(path);
    if (!stats.isFile() && path !== devNull) throw new Failure(`${label} is not a file. Give the path of a file.`);
    if (stats.size > limits.inputFileBytes) throw tooLarge(label, limits.inputFileBytes, 'Split it up.');
    return readFileSync(path);
  } catch (error) {
    if (error instanceof Failure) throw error;
    const { code = 'unknown error' } = error as NodeJS.ErrnoException;
    throw new Failure(`${label} cannot be read (${code}). Check its path and its permissions.`);
  }
}

function decode(bytes: Buffer, label: string): string {
  const order = utf16Order(bytes);
  if (order) {
    const whole = bytes.subarray(0, bytes.length - (bytes.length % 2));
    const text = (order === 'big' ? whole.swap16() : whole).toString('utf16le');
    const broken = whole.length < bytes.length ? text.length : text.search(/\p{Surrogate}/u);
    if (broken >= 0) throw notText(label, text.slice(0, broken));
    return text;
  }
  const text = bytes.toString('utf8');
  if (!isUtf8(bytes)) throw notText(label, text.slice(0, text.indexOf('\ufffd')));
  return text;
}

/** Without a byte-order mark, the zero bytes of ASCII characters tell. */
function utf16Order(bytes: Buffer): 'little' | 'big' | undefined {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return 'little';
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return 'big';
  const start = bytes.subarray(0, 1024);
  const zeros = (side: number): number => start.filter((byte, at) => byte === 0 && at % 2 === side).length;
  if (zeros(1) > start.length / 8) return 'little';
  return zeros(0) > start.length / 8 ? 'big' : undefined;
}

function notText(label: string, before: string): Failure {
  return new FileFailure(label, before.split('\n').length, 'this is not UTF-8 or UTF-16 text. Save the file as UTF-8.');
}
