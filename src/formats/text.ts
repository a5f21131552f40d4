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
  return decodeText(readBytes(path, label), label);
}

export function decodeText(bytes: Buffer, label: string): string {
  const encoding = encodingOf(bytes);
  const text = withoutDebris(new TextDecoder(encoding).decode(bytes)).replaceAll('\r\n', '\n');
  const broken = text.search(encoding === 'utf-8' && isUtf8(bytes) ? /\0/ : /[\0\ufffd]/);
  if (broken < 0) return text;
  throw new FileFailure(label, lineAt(text, broken), 'this is not UTF-8 or UTF-16 text. Save the file as UTF-8.');
}

/** No decoder knows UTF-16 without a byte-order mark. The zero bytes of ASCII characters tell it. */
export function encodingOf(bytes: Buffer): 'utf-8' | 'utf-16le' | 'utf-16be' {
  const start = bytes.subarray(0, 1024);
  const isHighByte = (side: number): boolean =>
    (start[side] === 0xfe && start[1 - side] === 0xff) ||
    start.filter((byte, at) => byte === 0 && at % 2 === side).length > start.length / 8;
  return isHighByte(1) ? 'utf-16le' : isHighByte(0) ? 'utf-16be' : 'utf-8';
}

/** Joining files leaves byte-order marks at the starts of lines, and old tools end lines with CR or a file with Ctrl-Z. */
export function withoutDebris(text: string): string {
  const tidy = text.replace(/\r(?!\n)/g, '\n').replace(/^\ufeff+/gm, '');
  return tidy.endsWith('\x1a') ? tidy.slice(0, -1) : tidy;
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split('\n').length;
}

export function readBytes(path: string | Buffer, label: string): Buffer {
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
